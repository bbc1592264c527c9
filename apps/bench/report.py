"""Turns each system's samples into Markdown tables."""

from collections.abc import Mapping, Sequence
from statistics import median, quantiles

from cases import CASES, LATENCIES, TROUPE, Case
from samples import Samples

Results = Mapping[str, Samples]

# A rate is shown as the time of one in these units.
TIMES = {"ms": 1e3, "µs": 1e6}


def number(amount: float) -> str:
    return f"{float(f'{amount:.3g}'):,.0f}" if amount >= 100 else f"{amount:.3g}"


def figure(rates: Sequence[float], unit: str) -> str:
    """The median, and half the distance between the quartiles as a share of it."""
    middle = median(rates)
    text = number(TIMES[unit] / middle if unit in TIMES else middle)
    text += unit if unit == "/s" else f" {unit}"
    if len(rates) < 2:
        return text
    low, _, high = quantiles(rates, method="inclusive")
    return f"{text} ±{(high - low) / 2 / middle:.0%}"


def table(rows: Sequence[Sequence[str]]) -> str:
    ruled = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in ruled)


def comparison(case: Case, results: Results) -> tuple[list[str], bool]:
    """Its row, and whether it has missed its target."""
    own = results[TROUPE].get(case.name)
    if own is None:
        return [case.title, "none", "-", "-", "**missed**"], True
    name = case.peer.name or case.name
    peers = {
        case.peer.title if system == TROUPE else system: results[system][name]
        for system in case.peer.systems
        if system == TROUPE or name in results.get(system, {})
    }
    ratio = median(own) / max(map(median, peers.values())) if peers else None
    missed = ratio is not None and case.target is not None and ratio < case.target
    shown = ", ".join(f"{title} {figure(rates, case.unit)}" for title, rates in peers.items())
    return [
        case.title,
        figure(own, case.unit),
        shown or f"No figure for {case.peer.title}",
        "-" if ratio is None else f"{number(ratio)}x",
        "-" if case.target is None else f"{case.target:,g}x" + (" **missed**" if missed else ""),
    ], missed


def speed_table(results: Results) -> tuple[str, bool]:
    """With it, whether every ratio that was measured has met its target."""
    rows = [comparison(case, results) for case in CASES]
    heading = ["Case", TROUPE, "Peer or floor", "Ratio", "Target"]
    return table([heading, *(row for row, _ in rows)]), not any(missed for _, missed in rows)


def latency_table(results: Results) -> str:
    rows = [["Round trip", "Median", "99th percentile"]]
    for title, name in LATENCIES:
        for system, samples in results.items():
            if f"{name}_p50" in samples:
                whose = title if system == TROUPE else f"{title}, {system}"
                rows.append([whose, *(figure(samples[f"{name}_p{at}"], "µs") for at in (50, 99))])
    return table(rows)


def ceiling_table(results: Results) -> str:
    """How many cores one job could keep busy, if nothing but its home held it back."""
    lengths = {"100 µs": 1e-4, "1 ms": 1e-3, "10 ms": 1e-2}
    rows = [["Submitted by", "The driver's CPU time for a task", *lengths]]
    for title, name in (("The driver", "home_cost_flat"), ("Other tasks", "home_cost_nested")):
        rates = results[TROUPE][name]
        cores = [number(median(rates) * seconds) for seconds in lengths.values()]
        rows.append([title, figure(rates, "µs"), *cores])
    return table(rows)
