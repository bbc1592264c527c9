"""What is done to a cluster. Each fault returns what undoes it."""

import contextlib
import os
import random
import signal
from collections import Counter
from collections.abc import Callable

from hosts import HOSTS, NODES, Cluster

Cure = Callable[[], None]


def send(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def stop(pids: list[int]) -> Cure:
    send(pids, signal.SIGSTOP)
    return lambda: send(pids, signal.SIGCONT)


class Faults:
    def __init__(self, cluster: Cluster, dice: random.Random, drivers: list[int]) -> None:
        self.cluster = cluster
        self.dice = dice
        self.drivers = drivers
        self.counts: Counter[str] = Counter()
        self.full: Counter[str] = Counter()
        self.kinds: dict[Callable[[str], tuple[str, Cure] | None], int] = {
            self.kill_worker: 6,
            self.kill_node: 3,
            self.stop_worker: 1,
            self.stop_node: 2,
            self.stop_driver: 1,
            self.partition: 4,
            self.fill_disk: 1,
            self.starve_node: 2,
            self.slow_disk: 1,
        }

    def strike(self) -> tuple[str, Cure] | None:
        """Gives nothing if the fault that it chose has no victim."""
        [kind] = self.dice.choices(list(self.kinds), list(self.kinds.values()))
        done = kind(self.dice.choice(NODES))
        if done is None:
            return None
        self.counts[kind.__name__] += 1
        return f"{kind.__name__} {done[0]}", done[1]

    def any_worker(self, node: str) -> list[int]:
        place = self.dice.random()
        workers = self.cluster.workers(node)
        return workers[int(place * len(workers)) :][:1]

    def kill_worker(self, node: str) -> tuple[str, Cure] | None:
        victim = self.any_worker(node)
        send(victim, signal.SIGKILL)
        return (f"{victim} of {node}", lambda: None) if victim else None

    def stop_worker(self, node: str) -> tuple[str, Cure] | None:
        victim = self.any_worker(node)
        return (f"{victim} of {node}", stop(victim)) if victim else None

    def kill_node(self, node: str) -> tuple[str, Cure] | None:
        victim = self.cluster.nodes.pop(node, None)
        if victim is None:
            return None
        victim.kill()
        victim.wait()
        return node, lambda: self.cluster.start(node)

    def stop_node(self, node: str) -> tuple[str, Cure] | None:
        workers = self.cluster.workers(node) if self.dice.random() < 0.5 else []
        if node not in self.cluster.nodes:
            return None
        return f"{node} and {len(workers)} workers", stop([self.cluster.nodes[node].pid, *workers])

    def stop_driver(self, _: str) -> tuple[str, Cure] | None:
        victim = self.dice.choice(self.drivers)
        return str(victim), stop([victim])

    def partition(self, node: str) -> tuple[str, Cure] | None:
        others = self.dice.sample([host for host in HOSTS if host != node], self.dice.randint(1, 3))
        outward = [(node, other) for other in others]
        inward = [(other, node) for other in others]
        cuts = self.dice.choice([outward, inward, outward + inward])

        def change(edit: Callable[[tuple[str, str]], None]) -> None:
            for cut in cuts:
                edit(cut)
            for target in {target for _, target in cuts}:
                self.cluster.apply_cuts(target)

        change(self.cluster.cuts.append)
        return " ".join(map(">".join, cuts)), lambda: change(self.cluster.cuts.remove)

    def fill_disk(self, _: str) -> tuple[str, Cure] | None:
        host = self.dice.choice(HOSTS)

        def change(by: int) -> None:
            self.full[host] += by
            self.cluster.resize_disk(host, self.full[host] > 0)

        change(1)
        return host, lambda: change(-1)

    def starve_node(self, node: str) -> tuple[str, Cure] | None:
        return self.afflict(node, self.dice.choice(["threads", "descriptors", "sockets"]))

    def slow_disk(self, _: str) -> tuple[str, Cure] | None:
        return self.afflict(self.dice.choice(HOSTS), "disk")

    def afflict(self, host: str, kind: str) -> tuple[str, Cure] | None:
        flag = self.cluster.flag_of(host, kind)
        if flag.exists():
            return None
        flag.touch()
        return f"{kind} of {host}", flag.unlink
