"""Measures Troupe and its peers on the same work, and prints medians and ratios."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from corpus import write_corpus
from samples import Samples, first_results, gather, run

RAY = "Ray"
MPI_BARRIER = "mpi_barrier"
RAY_APIS = ("Ray C++", "Ray Python")


@dataclass(frozen=True)
class Case:
    title: str
    name: str
    unit: str
    # The baseline's samples, or RAY for the faster of Ray's APIs.
    peer: str
    target: float


CASES = (
    Case("Empty tasks, submitted together", "tasks_together", "/s", RAY, 30),
    Case("Empty tasks, one at a time", "tasks_serial", "/s", RAY, 5),
    Case("A chain of dependent tasks", "chain", "/s", RAY, 10),
    Case("Actor calls, sent together", "calls_together", "/s", RAY, 30),
    Case("Actor calls, one at a time", "calls_serial", "/s", RAY, 3),
    Case("Small put", "small_put", "/s", RAY, 100),
    Case("Actors created and called once", "actors", "/s", RAY, 1000),
    Case("Actor back after SIGKILL", "revival", "ms", RAY, 10),
    Case("Start to first result", "first_result", "ms", RAY, 30),
    Case("Large put, 256 MiB", "large_put", "GiB/s", "memcpy", 0.5),
    Case("Large object, node to node", "transfer", "GiB/s", "plain_tls", 0.4),
    Case("Barrier among 16 ranks", "barrier", "/s", MPI_BARRIER, 0.5),
    Case("Lines through map and batch", "lines", "GiB/s", "lines_loop", 0.7),
    Case("The same, beside Ray Data", "lines", "GiB/s", RAY, 10),
    Case("ep class A", "ep", "ms", "ep_threads", 0.9),
    Case("uts T1", "uts_t1", "ms", "uts_t1_thread", 1.3),
    Case("uts T3", "uts_t3", "ms", "uts_t3_thread", 1.3),
)
EMBEDDED_RUNS = [case.name for case in CASES if case.peer == RAY and case.unit == "/s"]
EMBEDDED_RUNS += ["revival", "large_put", "barrier", "lines", "ep", "uts"]


def two_node_config(folder: Path) -> Path:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        nodes = "".join(
            f'[[node]]\nname = "{name}"\naddress = "127.0.0.1:{held.getsockname()[1]}"\n'
            for name, held in (("a", a), ("b", b))
        )
    config = folder / "cluster.toml"
    config.write_text(f'[cluster]\nname = "bench"\n{nodes}')
    return config


def measure_troupe(programs: Path) -> Samples:
    env = {name: text for name, text in os.environ.items() if not name.startswith("TROUPE_")}
    bench = programs / "troupe_bench"
    samples = first_results([bench, "first_result"], env, 15)
    for name in EMBEDDED_RUNS:
        print(f"measuring {name}", file=sys.stderr)
        samples |= gather([bench, name], env)
    print("measuring transfer", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        env["TROUPE_CLUSTER"] = str(two_node_config(Path(folder)))
        run([programs / "troupe", "up"], env)
        try:
            return samples | gather([bench, "transfer"], env)
        finally:
            run([programs / "troupe", "down"], env)


def run_isolated(python: Path | str, script: str) -> str:
    """Runs a peer's script in a network namespace that has loopback alone."""
    isolate = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    return run([*isolate, python, Path(__file__).with_name(script)], os.environ)


def measure_mpi() -> Samples:
    print("measuring Open MPI", file=sys.stderr)
    try:
        return dict(json.loads(run_isolated(sys.executable, "mpi_peer.py")))
    except (OSError, RuntimeError, subprocess.TimeoutExpired) as problem:
        print(f"Skipped Open MPI: {problem}")
        return {}


def measure_ray(python: Path | None) -> dict[str, Samples | str]:
    """Each API's samples, or why it was skipped."""
    if python is None:
        return dict.fromkeys(RAY_APIS, "it is not installed, or was not asked for")
    print("measuring Ray, which takes a few minutes", file=sys.stderr)
    try:
        report = run_isolated(python, "ray_peer.py")
    except (OSError, RuntimeError, subprocess.TimeoutExpired) as problem:
        return dict.fromkeys(RAY_APIS, str(problem))
    return dict(json.loads(report))


def figure(rate: float | None, unit: str) -> str:
    if rate is None:
        return "-"
    amount = 1000 / rate if unit == "ms" else rate
    digits = f"{float(f'{amount:.3g}'):,.0f}" if amount >= 100 else f"{amount:.3g}"
    return digits + ("" if unit == "/s" else " ") + unit


def report(troupe: Samples, ray: dict[str, Samples | str]) -> bool:
    """Prints a Markdown table, and tells whether every measured ratio met its target."""
    rows = [["Case", "Troupe", *RAY_APIS, "Baseline", "Ratio", "Target"]]
    all_met = True
    for case in CASES:
        own = median(troupe[case.name])
        sources = [ray[api] if case.peer == RAY else "" for api in RAY_APIS]
        peers = [
            median(found[case.name]) if isinstance(found, dict) and case.name in found else None
            for found in sources
        ]
        lacks_baseline = case.peer == RAY or (case.peer == MPI_BARRIER and case.peer not in troupe)
        peers.append(None if lacks_baseline else median(troupe[case.peer]))
        best = max((rate for rate in peers if rate is not None), default=None)
        missed = best is not None and own / best < case.target
        all_met = all_met and not missed
        rows.append(
            [case.title]
            + [figure(rate, case.unit) for rate in (own, *peers)]
            + [figure(own / best if best else None, "").replace(" ", "x")]
            + [f"{case.target:,g}x" + (" MISSED" if missed else "")]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    for api, found in ray.items():
        if isinstance(found, str):
            print(f"Skipped {api}: {found}")
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("--ray", type=Path, metavar="PYTHON", help="a Python that has Ray")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.programs.resolve().parent) as corpus:
        os.environ["CORPUS"] = corpus
        try:
            write_corpus(Path(corpus))
            troupe = measure_troupe(options.programs)
        except (OSError, RuntimeError) as problem:
            sys.exit(f"bench: {problem}")
        sys.exit(0 if report(troupe | measure_mpi(), measure_ray(options.ray)) else 1)


if __name__ == "__main__":
    main()
