"""Runs the bank, a queue and two shops on real nodes in network namespaces, under random faults,
and checks their histories and what they leave behind."""

import argparse
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from checkers import Violation, check_bank, check_queue, check_shop, require
from faults import Cure, Faults
from hosts import DRIVER, NODES, Cluster
from namespaces import isolated

ROUND_SECONDS = 15
PATIENCE = 120
CHECKERS = {
    "bank": check_bank,
    "queue": check_queue,
    "shop": check_shop,
    "shop-unwatched": check_shop,
}


def await_none(problems: Callable[[], list[str]]) -> None:
    deadline = time.monotonic() + PATIENCE
    while found := problems():
        require(time.monotonic() < deadline, f"after {PATIENCE} s: {'; '.join(found[:10])}")
        time.sleep(0.1)


def is_allowed(error: str, faults: Counter[str]) -> bool:
    """The manual lets a full disk fail what needs room, and counts kills against what they hit."""
    kills = faults["kill_worker"] + faults["stop_worker"]
    return (
        (faults["fill_disk"] > 0 and "No space left on device" in error)
        or (kills >= 2 and "for the second time" in error)
        or (kills >= 4 and "has no retries left" in error)
    )


def note(cluster: Cluster, text: str) -> None:
    with (cluster.folder / "faults.log").open("a") as log:
        print(time.strftime("%T"), text, file=log)


def shake(faults: Faults, dice: random.Random, seconds: float) -> None:
    """Faults overlap, and last for more or for less than it takes to lose a node."""
    due: list[tuple[float, Cure | None]] = [(0.0, None)]
    start = time.monotonic()
    while due:
        due.sort(key=lambda each: each[0])
        at, cure = due.pop(0)
        time.sleep(max(0, start + at - time.monotonic()))
        if cure is not None:
            cure()
        elif at < seconds:
            length = dice.choice([dice.uniform(0, 0.3), dice.uniform(0, 2), dice.uniform(3, 5)])
            due.append((at + dice.expovariate(1.2), None))
            if done := faults.strike():
                note(faults.cluster, f"{done[0]} for {length:.2f} s")
                due.append((at + length, done[1]))


class Chaos:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.faults: Counter[str] = Counter()
        self.totals: Counter[str] = Counter()
        self.allowed: Counter[str] = Counter()

    def history(self, workload: str) -> list[str]:
        """Without the last line, if a kill has cut that."""
        text = (self.cluster.folder / f"{workload}.history").read_text()
        return [line.strip() for line in text.split("\n")[:-1]]

    def start_driver(self, workload: str) -> subprocess.Popen[bytes]:
        history = self.cluster.folder / f"{workload}.history"
        history.unlink(missing_ok=True)
        effects = history.with_suffix(".effects")
        effects.write_text("")
        program, _, unwatched = workload.partition("-")
        words = ["histories", program, str(ROUND_SECONDS), str(effects)]
        log = history.with_suffix(".log")
        return self.cluster.launch(DRIVER, words, history, log, watch=not unwatched)

    def absent_nodes(self) -> list[str]:
        for name, node in self.cluster.nodes.items():
            require(
                node.poll() is None, f"node {name} ended by itself, with status {node.returncode}"
            )
        joined = {node["name"] for node in self.cluster.status() if node["joined"]}
        return [f"node {name} has not joined" for name in NODES if name not in joined]

    def judge(self, workload: str, faults: Counter[str], killed: bool) -> None:
        lines = self.history(workload)
        effects = (self.cluster.folder / f"{workload}.effects").read_text().splitlines()
        self.totals[f"{workload} operations"] += CHECKERS[workload](lines + effects)
        errors = [line for line in lines if line.startswith("error")]
        for error in errors:
            require(is_allowed(error, faults), f"{workload} got an {error}")
        require(killed or bool(errors) or "end" in lines, f"{workload} stopped without a word")
        self.allowed.update(
            re.sub(r"\b[0-9a-f]{32}\b|\b(?<=node )\w+", "_", each) for each in errors
        )
        ending = "whole" if "end" in lines else "killed" if killed else "failed"
        self.totals[f"{ending} histories"] += 1

    def play_round(self, seed: int) -> None:
        note(self.cluster, f"round of seed {seed}")
        dice = random.Random(seed)
        await_none(self.absent_nodes)
        drivers = {workload: self.start_driver(workload) for workload in CHECKERS}
        await_none(lambda: [f"{name} has not begun" for name in drivers if not self.history(name)])
        faults = Faults(self.cluster, dice, [driver.pid for driver in drivers.values()])
        shake(faults, random.Random(dice.random()), ROUND_SECONDS)
        victim = dice.choice([*drivers, *[None] * 8])
        if victim is not None and drivers[victim].poll() is None:
            drivers[victim].kill()
            faults.counts["kill_driver"] += 1
        await_none(
            lambda: [f"{name} hangs" for name, each in drivers.items() if each.poll() is None]
        )
        for workload, driver in drivers.items():
            require(
                workload == victim or driver.returncode == 0,
                f"{workload} ended with status {driver.returncode}",
            )
            self.judge(workload, faults.counts, workload == victim)
        await_none(lambda: self.absent_nodes() or self.cluster.leftovers())
        self.faults += faults.counts

    def finish(self) -> None:
        for name in NODES:
            node = self.cluster.nodes.pop(name)
            node.terminate()
            require(node.wait(PATIENCE) == 0, f"node {name} ended with status {node.returncode}")
        await_none(self.cluster.leftovers)
        # An allowed error takes away the checks for what is missing, so it must stay the exception.
        require(
            self.totals["failed histories"] <= 2 + self.totals["whole histories"] // 4
            and all(self.totals[f"{workload} operations"] > 0 for workload in CHECKERS),
            f"too little was checked: {listed(self.totals)}",
        )


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def inside(given: argparse.Namespace, folder: Path) -> int:
    chaos = Chaos(Cluster(given.programs.resolve(), folder))
    seed = given.seed
    start = time.monotonic()
    try:
        while seed == given.seed or time.monotonic() - start < given.seconds:
            chaos.play_round(seed)
            seed += 1
        chaos.finish()
    except Violation as broken:
        print(f"seed {seed}: {broken}")
        return 1
    took = time.monotonic() - start
    print(f"{seed - given.seed} rounds from seed {given.seed} in {took:.0f} s: no violation")
    print(f"{chaos.faults.total()} faults: {listed(chaos.faults)}\n{listed(chaos.totals)}")
    for error, times in chaos.allowed.most_common():
        print(f"allowed, {times} times: {error}")
    return 0


def parser_for(description: str | None, needed: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("programs", type=Path, help=f"the folder with troupe and {needed}")
    parser.add_argument("--seconds", type=float, default=60, help="how long new faults come")
    parser.add_argument("--seed", type=int, default=1, help="the first")
    return parser


if __name__ == "__main__":
    sys.exit(isolated(partial(inside, parser_for(__doc__, "histories").parse_args())))
