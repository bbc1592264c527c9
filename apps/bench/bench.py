"""Measures Troupe and its peers on the same work, and prints medians and ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cases import TROUPE
from corpus import write_corpus
from counts import counts_table
from efficiency import plot, smallest_task
from history_cost import history_table
from local_cluster import plain_environment, running_cluster, working_nodes
from report import Results, ceiling_table, latency_table, medians_of, speed_table
from samples import Command, Samples, first_results, gather, run

WHOLE_RUNS = 3


@dataclass(frozen=True)
class Turn:
    """Troupe runs a case, then each of its peers does, and then Troupe again."""

    case: str
    peers: tuple[str, ...] = ()
    on_two_nodes: str = ""


TURNS = (
    Turn("first_result", ("ray",)),
    Turn("tasks_together", ("ray",), "tasks_remote"),
    Turn("tasks_serial", ("ray",)),
    Turn("chain", ("ray",)),
    Turn("calls_together", ("ray", "erlang"), "calls_remote"),
    Turn("calls_serial", ("ray", "erlang")),
    Turn("large_state"),
    Turn("small_put", ("ray",)),
    Turn("actors", ("ray",)),
    Turn("revival", ("ray",)),
    Turn("lines", ("ray",)),
    Turn("stencil", ("ray", "mpi")),
    Turn("barrier", ("mpi",)),
    Turn("large_put"),
    Turn("ep"),
    Turn("uts"),
)


class WholeRun:
    """Measures every case once. `pythons` has the interpreter for each peer's script."""

    def __init__(self, programs: Path, pythons: Mapping[str, Path], scratch: Path) -> None:
        self.programs, self.pythons, self.scratch = programs, pythons, scratch
        self.samples: dict[str, Samples] = {}
        self.skipped: dict[str, str] = {}

    def measure(self) -> Results:
        for turn in TURNS:
            print(f"measuring {turn.case}", file=sys.stderr)
            self.troupe_turn(turn)
            peers = [each for each in turn.peers if each in self.pythons]
            for peer in peers:
                self.peer_turn(peer, turn.case)
            if peers:
                self.troupe_turn(turn)
        self.on_two_nodes("tracker_cost", "transfer")
        return {system: found | smallest_task(found) for system, found in self.samples.items()}

    def add(self, system: str, found: Samples) -> None:
        for case, rates in found.items():
            self.samples.setdefault(system, {}).setdefault(case, []).extend(rates)

    def troupe_turn(self, turn: Turn) -> None:
        command: Command = [self.programs / "troupe_bench", turn.case]
        env = plain_environment()
        is_start = turn.case == "first_result"
        self.add(TROUPE, first_results(command, env, 15) if is_start else gather(command, env))
        if turn.on_two_nodes:
            self.on_two_nodes(turn.on_two_nodes)

    def on_two_nodes(self, *cases: str) -> None:
        with running_cluster(self.programs, 2) as env:
            for case in cases:
                self.add(TROUPE, gather([self.programs / "troupe_bench", case], env))
                if case == "tasks_remote":
                    working_nodes(self.programs, env)

    def peer_turn(self, peer: str, case: str) -> None:
        """Runs its script in a network namespace that has loopback alone."""
        isolate = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
        script = Path(__file__).with_name(f"{peer}_peer.py")
        try:
            printed = run([*isolate, self.pythons[peer], script, case, self.scratch], os.environ)
        except (OSError, RuntimeError, subprocess.TimeoutExpired) as problem:
            self.skipped[f"{case} on {peer}"] = str(problem)
            return
        for system, found in json.loads(printed).items():
            self.add(system, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("--ray", type=Path, metavar="PYTHON", help="a Python that has Ray")
    options = parser.parse_args()
    build = options.programs.resolve().parent
    pythons = dict.fromkeys(("erlang", "mpi"), Path(sys.executable))
    skipped = {}
    if options.ray:
        pythons["ray"] = options.ray
    else:
        skipped["Ray"] = "it is not installed, or was not asked for"
    runs = []
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        corpus = Path(scratch) / "corpus"
        os.environ["CORPUS"] = str(corpus)
        try:
            corpus.mkdir()
            write_corpus(corpus)
            for _ in range(WHOLE_RUNS):
                whole = WholeRun(options.programs, pythons, Path(scratch))
                runs.append(whole.measure())
                skipped |= whole.skipped
                (build / "samples.json").write_text(json.dumps(runs))
        except (OSError, RuntimeError) as problem:
            sys.exit(f"bench: {problem}")
    results = medians_of(runs)
    (build / "efficiency.svg").write_text(plot(results))
    speeds, all_met = speed_table(runs, results)
    for each in speeds, latency_table(results), ceiling_table(results):
        print(each, end="\n\n", flush=True)
    history = history_table(options.programs)
    print(history, end="\n\n")
    print(counts_table(options.programs), end="\n\n")
    print(f"The plot is efficiency.svg, and all samples are in samples.json, both in {build}.")
    for what, why in skipped.items():
        print(f"Skipped {what}: {why}")
    sys.exit(0 if all_met and "**missed**" not in history else 1)


if __name__ == "__main__":
    main()
