"""Turns each system's samples into Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean, median

from cases import CASES, LATENCIES, TROUPE, Case
from samples import Samples

Results = Mapping[str, Samples]

# A rate is shown as the time of one in these units.
TIMES = {"ms": 1e3, "µs": 1e6}


def number(amount: float) -> str:
    return f"{float(f'{amount:.3g}'):,.0f}" if amount >= 100 else f"{amount:.3g}"


def figure(rates: Sequence[float], unit: str) -> str:
    """Their median."""
    middle = median(rates)
    text = number(TIMES[unit] / middle if unit in TIMES else middle)
    return text + (unit if unit == "/s" else f" {unit}")


def medians_of(runs: Sequence[Results]) -> Results:
    """Has a sample from each run: the median of that run's."""
    merged: dict[str, Samples] = {}
    for results in runs:
        for system, samples in results.items():
            for name, rates in samples.items():
                merged.setdefault(system, {}).setdefault(name, []).append(median(rates))
    return merged


def table(rows: Sequence[Sequence[str]]) -> str:
    ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def peers_of(case: Case, results: Results) -> Samples:
    name = case.peer.name or case.name
    return {
        case.peer.title if system == TROUPE else system: results[system][name]
        for system in case.peer.systems
        if name in results.get(system, {})
    }


def ratio_in(results: Results, case: Case) -> float | None:
    """Troupe's speed over that of the fastest peer, if any was measured."""
    if case.parts:
        ratios = [ratio for each in case.parts if (ratio := ratio_in(results, each))]
        return geometric_mean(ratios) if len(ratios) == len(case.parts) else None
    peers = peers_of(case, results)
    return median(results[TROUPE][case.name]) / max(map(median, peers.values())) if peers else None


def comparison(case: Case, runs: Sequence[Results], merged: Results) -> tuple[list[str], bool]:
    """Its row, and whether it has missed its target."""
    if not all(case.name in each[TROUPE] for each in runs):
        return [case.title, "none", "-", "-", "-", "**missed**"], True
    ratios = [ratio for each in runs if (ratio := ratio_in(each, case))]
    missed = bool(ratios) and case.target is not None and median(ratios) < case.target
    shown = (f"{name} {figure(rates, case.unit)}" for name, rates in peers_of(case, merged).items())
    return [
        case.title,
        "" if case.parts else figure(merged[TROUPE][case.name], case.unit),
        "" if case.parts else ", ".join(shown) or f"No figure for {case.peer.title}",
        f"{number(median(ratios))}x" if ratios else "-",
        f"{number(min(ratios))} to {number(max(ratios))}" if ratios else "-",
        "-" if case.target is None else f"{case.target:,g}x" + (" **missed**" if missed else ""),
    ], missed


def speed_table(runs: Sequence[Results], merged: Results, whole: bool) -> tuple[str, bool]:
    """With it, whether every ratio that was measured has met its target."""
    rows = [
        comparison(case, runs, merged) for case in CASES if whole or case.name in merged[TROUPE]
    ]
    heading = ["Case", TROUPE, "Peer or floor", "Ratio", "Range", "Target"]
    return table([heading, *(row for row, _ in rows)]), not any(missed for _, missed in rows)


def driver_table(results: Results) -> str:
    rows = [["Case", "The driver's CPU time", "Share of the time taken"]]
    for case in CASES:
        if not case.parts and (rates := results[TROUPE].get(f"{case.name}_driver")):
            share = median(results[TROUPE][case.name]) / median(rates)
            cost = figure(rates, "µs") + " each" if case.unit == "/s" else figure(rates, "ms")
            rows.append([case.title, cost, f"{share:.0%}"])
    return table(rows)


def latency_table(results: Results) -> str:
    rows = [["Round trip", "Median", "99th percentile"]]
    for title, name in LATENCIES:
        for system, samples in results.items():
            if f"{name}_p50" in samples:
                whose = title if system == TROUPE else f"{title}, {system}"
                rows.append([whose, *(figure(samples[f"{name}_p{at}"], "µs") for at in (50, 99))])
    return table(rows)


def ceiling_table(results: Results) -> str:
    """How many cores one job could keep busy, if nothing but its tracker held it back."""
    lengths = {"100 µs": 1e-4, "1 ms": 1e-3, "10 ms": 1e-2}
    rows = [["Submitted by", "The driver's CPU time for a task", *lengths]]
    for title, name in (("The driver", "flat"), ("Other tasks", "nested")):
        rates = results[TROUPE][f"tracker_cost_{name}"]
        cores = [number(median(rates) * seconds) for seconds in lengths.values()]
        rows.append([title, figure(rates, "µs"), *cores])
    return table(rows)
