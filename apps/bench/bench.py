"""Measures Troupe and its peers on the same work, and prints medians and ratios."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cases import TROUPE
from corpus import write_corpus
from counts import counts_table
from efficiency import plot, smallest_task
from history_cost import history_table
from local_cluster import (
    plain_environment,
    running_cluster,
    running_postgres,
    with_new_state,
    working_nodes,
)
from report import Results, ceiling_table, driver_table, latency_table, medians_of, speed_table
from samples import Command, Samples, first_results, gather, run

WHOLE_RUNS = 3


@dataclass(frozen=True)
class Turn:
    """Troupe runs a case, then each of its peers does, and then Troupe again."""

    case: str
    peers: tuple[str, ...] = ()
    on_two_nodes: str = ""
    on_one_node: bool = False
    on_postgres: bool = False
    resumable: bool = False
    # Otherwise it runs only on two nodes.
    alone: bool = True
    program: str = "troupe_bench"


TURNS = (
    Turn("ring", ("erlang",), on_one_node=True),
    Turn("skynet", ("erlang",)),
    Turn("savina", ("erlang", "native")),
    Turn("ping_pong_remote", ("erlang",), "ping_pong_remote", alone=False),
    Turn("stored_serial", ("dbos",), on_one_node=True, on_postgres=True),
    Turn("stored_together", ("dbos",), on_one_node=True, on_postgres=True),
    Turn("cholesky", program="cholesky_bench"),
    Turn("all_reduce", ("mpi",)),
    Turn("first_result", ("ray",)),
    Turn("tasks_together", ("ray",), "tasks_remote", resumable=True),
    Turn("tasks_serial", ("ray",), resumable=True),
    Turn("chain", ("ray",)),
    Turn("calls_together", ("ray", "erlang"), "calls_remote"),
    Turn("calls_serial", ("ray", "erlang")),
    Turn("large_state"),
    Turn("small_put", ("ray",)),
    Turn("actors", ("ray",)),
    Turn("revival", ("ray",)),
    Turn("lines", ("ray",)),
    Turn("stencil", ("ray", "mpi", "native")),
    Turn("barrier", ("mpi",)),
    Turn("large_put"),
    Turn("ep"),
    Turn("uts"),
    Turn("tracker_cost", on_two_nodes="tracker_cost", alone=False),
    Turn("transfer", on_two_nodes="transfer", alone=False),
)


class WholeRun:
    """Measures every case once. `pythons` has the interpreter for each peer's script."""

    def __init__(self, programs: Path, pythons: Mapping[str, Path], scratch: Path) -> None:
        self.programs, self.pythons, self.scratch = programs, pythons, scratch
        self.samples: dict[str, Samples] = {}
        self.skipped: dict[str, str] = {}

    def measure(self, turns: Sequence[Turn]) -> Results:
        for turn in turns:
            print(f"measuring {turn.case}", file=sys.stderr)
            self.troupe_turn(turn)
            peers = [each for each in turn.peers if each in self.pythons]
            for peer in peers:
                self.peer_turn(peer, turn.case)
            if peers:
                self.troupe_turn(turn)
        return {system: found | smallest_task(found) for system, found in self.samples.items()}

    def add(self, system: str, found: Samples) -> None:
        for case, rates in found.items():
            self.samples.setdefault(system, {}).setdefault(case, []).extend(rates)

    def troupe_turn(self, turn: Turn) -> None:
        command: Command = [self.programs / turn.program, turn.case]
        if turn.case == "first_result":
            self.add(TROUPE, first_results(command, plain_environment(), 15))
        elif turn.alone:
            self.add(TROUPE, with_new_state(command, plain_environment()))
        if turn.resumable:
            found = with_new_state(command, plain_environment() | {"TROUPE_RESUME": "bench"})
            self.add(TROUPE, {f"{turn.case}_resumable": found[turn.case]})
        if turn.on_one_node:
            with running_cluster(self.programs, 1) as env:
                self.add(TROUPE, {f"{turn.case}_on_cluster": gather(command, env)[turn.case]})
        if turn.on_postgres:
            with (
                running_postgres(self.programs.parent) as url,
                running_cluster(self.programs, 1, url) as env,
            ):
                self.add(TROUPE, {f"{turn.case}_on_postgres": gather(command, env)[turn.case]})
        if turn.on_two_nodes:
            with running_cluster(self.programs, 2) as env:
                self.add(TROUPE, gather([self.programs / turn.program, turn.on_two_nodes], env))
                if turn.on_two_nodes == "tasks_remote":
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
    parser.add_argument("--dbos", type=Path, metavar="PYTHON", help="a Python that has DBOS")
    names = [each.case for each in TURNS]
    parser.add_argument("cases", nargs="*", help=f"only these, of: {', '.join(names)}")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(names):
        parser.error(f"there is no case {min(unknown)}; the cases are {', '.join(names)}")
    turns = [each for each in TURNS if each.case in (options.cases or names)]
    build = options.programs.resolve().parent
    pythons = dict.fromkeys(("erlang", "mpi", "native"), Path(sys.executable))
    skipped = {}
    for peer, python in (("Ray", options.ray), ("DBOS", options.dbos)):
        if python:
            pythons[peer.lower()] = python
        else:
            skipped[peer] = "it is not installed, or was not asked for"
    runs = []
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        corpus = Path(scratch) / "corpus"
        os.environ["CORPUS"] = str(corpus)
        try:
            if any(each.case == "lines" for each in turns):
                corpus.mkdir()
                write_corpus(corpus)
            for _ in range(WHOLE_RUNS):
                whole = WholeRun(options.programs, pythons, Path(scratch))
                runs.append(whole.measure(turns))
                skipped |= whole.skipped
                (build / "samples.json").write_text(json.dumps(runs))
        except (OSError, RuntimeError, subprocess.TimeoutExpired) as problem:
            sys.exit(f"bench: {problem}")
    results = medians_of(runs)
    speeds, all_met = speed_table(runs, results, whole=not options.cases)
    print(speeds, driver_table(results), sep="\n\n", end="\n\n", flush=True)
    if not options.cases:
        (build / "efficiency.svg").write_text(plot(results))
        print(latency_table(results), ceiling_table(results), sep="\n\n", end="\n\n", flush=True)
        history = history_table(options.programs)
        all_met = all_met and "**missed**" not in history
        print(history, counts_table(options.programs), sep="\n\n", end="\n\n")
        print(f"The plot is efficiency.svg, and all samples are in samples.json, both in {build}.")
    for what, why in skipped.items():
        print(f"Skipped {what}: {why}")
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
