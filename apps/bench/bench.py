"""Measures Troupe and its peers on the same work, and prints medians and ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from cases import ERLANG, MPI, RAY_APIS, TROUPE
from corpus import write_corpus
from counts import counts_table
from efficiency import plot, smallest_task
from history_cost import history_table
from local_cluster import plain_environment, running_cluster, working_nodes
from report import ceiling_table, latency_table, speed_table
from samples import Command, Samples, first_results, gather, run

# Each system's samples, or why it was skipped.
Outcomes = dict[str, Samples | str]

# These are short, and are judged against a peer that runs at another time.
REPEATED_RUNS = (
    "first_result tasks_together tasks_serial chain calls_together calls_serial small_put actors "
    "lines"
)
EMBEDDED_RUNS = f"{REPEATED_RUNS} revival stencil barrier large_put ep uts"


def add(samples: Samples, programs: Path, runs: str, env: Mapping[str, str]) -> None:
    for name in runs.split():
        print(f"measuring {name}", file=sys.stderr)
        command: Command = [programs / "troupe_bench", name]
        found = first_results(command, env, 15) if name == "first_result" else gather(command, env)
        for case, rates in found.items():
            samples.setdefault(case, []).extend(rates)


def measure_troupe(programs: Path) -> Samples:
    samples: Samples = {}
    add(samples, programs, EMBEDDED_RUNS, plain_environment())
    with running_cluster(programs, 2) as env:
        add(samples, programs, "tasks_remote", env)
        working_nodes(programs, env)
        add(samples, programs, "calls_remote home_cost transfer", env)
    return samples


def measure_peer(python: Path | str, script: str, systems: tuple[str, ...]) -> Outcomes:
    """Runs its script in a network namespace that has loopback alone."""
    print(f"measuring {' and '.join(systems)}", file=sys.stderr)
    isolate = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    try:
        printed = json.loads(run([*isolate, python, Path(__file__).with_name(script)], os.environ))
    except (OSError, RuntimeError, subprocess.TimeoutExpired) as problem:
        return dict.fromkeys(systems, str(problem))
    return dict(printed) if len(systems) > 1 else {systems[0]: printed}


def measure_all(programs: Path, ray: Path | None) -> Outcomes:
    own = measure_troupe(programs)
    outcomes: Outcomes = {TROUPE: own}
    if ray:
        outcomes |= measure_peer(ray, "ray_peer.py", RAY_APIS)
    else:
        outcomes |= dict.fromkeys(RAY_APIS, "it is not installed, or was not asked for")
    add(own, programs, REPEATED_RUNS, plain_environment())
    outcomes |= measure_peer(sys.executable, "erlang_peer.py", (ERLANG,))
    return outcomes | measure_peer(sys.executable, "mpi_peer.py", (MPI,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("--ray", type=Path, metavar="PYTHON", help="a Python that has Ray")
    options = parser.parse_args()
    build = options.programs.resolve().parent
    with tempfile.TemporaryDirectory(dir=build) as corpus:
        os.environ["CORPUS"] = corpus
        try:
            write_corpus(Path(corpus))
            outcomes = measure_all(options.programs, options.ray)
        except (OSError, RuntimeError) as problem:
            sys.exit(f"bench: {problem}")
    (build / "samples.json").write_text(json.dumps(outcomes))
    results = {
        system: found | smallest_task(found)
        for system, found in outcomes.items()
        if not isinstance(found, str)
    }
    (build / "efficiency.svg").write_text(plot(results))
    speeds, all_met = speed_table(results)
    for each in speeds, latency_table(results), ceiling_table(results):
        print(each, end="\n\n", flush=True)
    history = history_table(options.programs)
    print(history, end="\n\n")
    print(counts_table(options.programs), end="\n\n")
    print(f"The plot is efficiency.svg, and all samples are in samples.json, both in {build}.")
    for system, found in outcomes.items():
        if isinstance(found, str):
            print(f"Skipped {system}: {found}")
    sys.exit(0 if all_met and "**missed**" not in history else 1)


if __name__ == "__main__":
    main()
