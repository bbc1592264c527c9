"""Measures Troupe and its peers on the same work, and prints medians and ratios."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import ERLANG, MPI, RAY_APIS, TROUPE
from corpus import write_corpus
from efficiency import plot, smallest_task
from report import latency_table, speed_table
from samples import Samples, first_results, gather, run

# Each system's samples, or why it was skipped.
Outcomes = dict[str, Samples | str]

EMBEDDED_RUNS = (
    "tasks_together tasks_serial chain calls_together calls_serial small_put actors revival "
    "stencil barrier large_put lines ep uts"
)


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

    def add(runs: str) -> None:
        for name in runs.split():
            print(f"measuring {name}", file=sys.stderr)
            samples.update(gather([bench, name], env))

    add(EMBEDDED_RUNS)
    with tempfile.TemporaryDirectory() as folder:
        env["TROUPE_CLUSTER"] = str(two_node_config(Path(folder)))
        run([programs / "troupe", "up"], env)
        try:
            add("tasks_remote")
            nodes = json.loads(run([programs / "troupe", "status", "--json"], env))["nodes"]
            if not all(node["finished"] for node in nodes):
                raise RuntimeError("one of the two nodes ran no task")
            add("calls_remote transfer")
        finally:
            run([programs / "troupe", "down"], env)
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
    outcomes: Outcomes = {TROUPE: measure_troupe(programs)}
    if ray:
        outcomes |= measure_peer(ray, "ray_peer.py", RAY_APIS)
    else:
        outcomes |= dict.fromkeys(RAY_APIS, "it is not installed, or was not asked for")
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
    print(speeds, latency_table(results), sep="\n\n", end="\n\n")
    print(f"The plot is efficiency.svg, and all samples are in samples.json, both in {build}.")
    for system, found in outcomes.items():
        if isinstance(found, str):
            print(f"Skipped {system}: {found}")
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
