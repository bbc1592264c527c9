"""Submits four examples, again and again, to real nodes in network namespaces that have standbys.
Meanwhile their drivers, the heads and the database are killed, paused and cut off."""

import argparse
import json
import random
import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path

from chaos import await_none, listed, parser_for, shake
from checkers import Violation, require
from database import URL, Database
from faults import Cure, Faults, send, stop
from hosts import Cluster
from namespaces import isolated

ANSWERS = {
    ("bank", "5000"): "every transfer appears exactly once",
    ("uts", "T3"): "nodes 4112897",
    ("train", "20000", "12"): "each epoch used each sample once",
    ("jacobi", "64", "20000", "3"): "as in a serial run",
}
# The manual counts lost nodes against a gang's restarts.
ALLOWED = "has no restarts left (max_restarts"


class Office(Faults):
    def __init__(self, programs: Path, folder: Path, seed: int) -> None:
        super().__init__(Cluster(programs, folder, URL), random.Random(seed), [])
        database = Database(self.cluster)
        database.start()
        self.kinds = {
            self.kill_driver: 6,
            self.pause_driver: 1,
            self.kill_node: 2,
            self.stop_node: 2,
            self.partition: 2,
            database.kill_database: 1,
        }
        self.closing = threading.Event()
        self.totals: Counter[str] = Counter()

    def any_driver(self) -> list[int]:
        def is_driver(pid: int) -> bool:
            try:
                return b"TROUPE_SUBMITTED=" in Path(f"/proc/{pid}/environ").read_bytes()
            except OSError:
                return False

        children = (pid for node in list(self.cluster.nodes) for pid in self.cluster.workers(node))
        found = list(filter(is_driver, children))
        return found[int(self.dice.random() * len(found)) :][:1]

    def kill_driver(self, _: str) -> tuple[str, Cure] | None:
        victim = self.any_driver()
        send(victim, signal.SIGKILL)
        return (str(victim), lambda: None) if victim else None

    def pause_driver(self, _: str) -> tuple[str, Cure] | None:
        victim = self.any_driver()
        return (str(victim), stop(victim)) if victim else None

    def insist(self, verb: str, *words: str) -> str:
        said = ""

        def problems() -> list[str]:
            nonlocal said
            done = self.cluster.troupe(verb, *words)
            said = done.stdout
            return [f"troupe {verb}: {done.stderr}"] * (done.returncode != 0)

        await_none(problems)
        return said

    def state_of(self, name: str) -> dict[str, str]:
        every = json.loads(self.insist("jobs", "--json"))
        return next((each for each in every if each.get("name") == name), {})

    def see_through(self, name: str, words: tuple[str, ...]) -> None:
        def submit() -> list[str]:
            """One whose answer is lost may have been taken."""
            if self.state_of(name):
                return []
            command = (str(self.cluster.programs / words[0]), *words[1:])
            flags = ("--name", name, "--restarts", "1000", "--")
            return [self.cluster.troupe("submit", *flags, *command).stderr]

        await_none(submit)
        await_none(lambda: [f"{name} runs"] * (self.state_of(name)["state"] == "running"))
        ended, output = self.state_of(name), self.insist("logs", name)
        is_right = ended["state"] == "ended" and ANSWERS[words] in output
        require(is_right or ALLOWED in output, f"{name} says:\n{output}")
        self.totals["right answers" if is_right else "allowed errors"] += 1
        self.totals["restarts"] += int(ended["restarts"])

    def work(self, words: tuple[str, ...]) -> None:
        for number in count():
            self.see_through(f"{words[0]}{number}", words)
            if self.closing.wait(0.5):
                return


def inside(given: argparse.Namespace, folder: Path) -> int:
    office = Office(given.programs.resolve(), folder, given.seed)
    try:
        with ThreadPoolExecutor() as pool:
            work = [pool.submit(office.work, each) for each in ANSWERS]
            try:
                await_none(lambda: ["no driver has started"] * (not office.any_driver()))
                shake(office, random.Random(given.seed), given.seconds)
            finally:
                office.closing.set()
            for each in work:
                each.result()
        require(
            office.totals["right answers"] > office.totals["allowed errors"]
            and office.totals["restarts"] > 0,
            f"too little was checked: {listed(office.totals)}",
        )
    except Violation as broken:
        print(f"seed {given.seed}: {broken}")
        return 1
    print(f"{office.counts.total()} faults: {listed(office.counts)}\n{listed(office.totals)}")
    return 0


if __name__ == "__main__":
    sys.exit(isolated(partial(inside, parser_for(__doc__, "the examples").parse_args())))
