"""The benchmark's cases on Ray's Python API. Prints a line a sample: the case, then its rate."""

import os
import signal
import sys
import time
from collections.abc import Callable
from itertools import count
from typing import Any

import ray

MANY = 5000
FEW = 1000
ACTORS = 10
SAMPLES = 5


def step(x: int) -> int:
    return x + 1


def cell(seconds: float, left: int, own: int, right: int) -> int:
    """As in stencil.h."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return (left + 2 * own + 3 * right + 1) % 1_000_003


class Counter:
    def __init__(self) -> None:
        self.total = 0

    def add(self, n: int) -> int:
        self.total += n
        return self.total

    def pid(self) -> int:
        return os.getpid()


remote_step: Any = ray.remote(step)
remote_cell: Any = ray.remote(cell)
remote_counter: Any = ray.remote(Counter)


def require(holds: bool) -> None:
    if not holds:
        raise RuntimeError("a case gave a wrong result")


def tasks_together() -> int:
    require(ray.get([remote_step.remote(i) for i in range(MANY)])[-1] == MANY)
    return MANY


def chain() -> int:
    last = remote_step.remote(0)
    for _ in range(1, FEW):
        last = remote_step.remote(last)
    require(ray.get(last) == FEW)
    return FEW


def calls_together(counter: Any) -> int:
    totals = ray.get([counter.add.remote(1) for _ in range(MANY)])
    require(totals[-1] - totals[0] == MANY - 1)
    return MANY


def stencil(microseconds: int) -> None:
    width = len(os.sched_getaffinity(0))
    steps = 200_000 // microseconds

    def cells_by(make: Callable[..., Any], seconds: float) -> list[Any]:
        cells: list[Any] = list(range(width))
        for _ in range(steps):
            cells = [
                make(seconds, cells[i - 1], cells[i], cells[(i + 1) % width]) for i in range(width)
            ]
        return cells

    def run() -> float:
        require(ray.get(cells_by(remote_cell.remote, microseconds * 1e-6)) == expected)
        return steps * microseconds * 1e-6

    expected = cells_by(cell, 0)
    measure(f"stencil_{microseconds}", run, 3)


def small_put() -> int:
    for i in range(1, MANY + 1):
        last = ray.put(i)
    require(ray.get(last) == MANY)
    return MANY


def actors() -> int:
    made = [remote_counter.remote() for _ in range(ACTORS)]
    require(ray.get([each.add.remote(1) for each in made]) == [1] * ACTORS)
    return ACTORS


def revival() -> None:
    """Its state is lost, so only the change of process is checked."""
    phoenix = remote_counter.options(max_restarts=-1, max_task_retries=-1).remote()
    for _ in range(SAMPLES):
        pid = ray.get(phoenix.pid.remote())
        time.sleep(0.5)
        start = time.perf_counter()
        os.kill(pid, signal.SIGKILL)
        require(ray.get(phoenix.pid.remote()) != pid)
        print("sample", "revival", 1 / (time.perf_counter() - start), flush=True)


def measure_trips(name: str, trip: Callable[[], bool]) -> None:
    for sample in range(SAMPLES + 1):
        times = []
        for _ in range(FEW):
            start = time.perf_counter()
            require(trip())
            times.append(time.perf_counter() - start)
        if sample > 0:  # The first warms the workers.
            print("sample", name, FEW / sum(times))
            for percent in (50, 99):
                print("sample", f"{name}_p{percent}", 1 / sorted(times)[FEW * percent // 100])


def measure(name: str, body: Callable[[], float], samples: int = SAMPLES) -> None:
    body()  # Warms the workers.
    for _ in range(samples):
        start = time.perf_counter()
        amount = body()
        print("sample", name, amount / (time.perf_counter() - start), flush=True)


def calls(together: bool) -> None:
    counter = remote_counter.remote()
    if together:
        measure("calls_together", lambda: calls_together(counter))
    else:
        totals = count(1)
        measure_trips("calls_serial", lambda: ray.get(counter.add.remote(1)) == next(totals))


def stencils() -> None:
    for power in range(9, 15):
        stencil(2**power)


def first_result() -> None:
    require(ray.get(remote_step.remote(0)) == 1)
    print("first result", flush=True)


def main(case: str, address: str = "local") -> None:
    """With no head's address, it starts Ray here."""
    ray.init(address=address, include_dashboard=False, _node_ip_address="127.0.0.1")
    cases: dict[str, Callable[[], None]] = {
        "first_result": first_result,
        "tasks_together": lambda: measure(case, tasks_together),
        "tasks_serial": lambda: measure_trips(case, lambda: ray.get(remote_step.remote(1)) == 2),
        "chain": lambda: measure(case, chain),
        "calls_together": lambda: calls(together=True),
        "calls_serial": lambda: calls(together=False),
        "stencil": stencils,
        "small_put": lambda: measure(case, small_put),
        "actors": lambda: measure(case, actors),
        "revival": revival,
    }
    cases[case]()


if __name__ == "__main__":
    main(*sys.argv[1:])
