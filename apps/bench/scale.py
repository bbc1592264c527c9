"""Measures time and memory at a usual size and at ten times that, and prints tables."""

import argparse
import json
import os
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from local_cluster import (
    plain_environment,
    running_cluster,
    running_postgres,
    with_new_state,
    working_nodes,
)
from report import number, table
from samples import Samples, gather, run

SOURCES = Path(__file__).resolve().parents[2]
MIB = 2**20
MOST_SLOWDOWN = 12
# A flat line still wanders by this much.
MOST_GROWTH = 1.1


@dataclass(frozen=True)
class Row:
    title: str
    name: str
    usual: int
    samples: int = 5
    most_bytes_each: int | None = None
    most_bytes: int | None = None
    flat: bool = False
    floor: bool = False
    most_slowdown: int = MOST_SLOWDOWN
    # Its calls take ever more refs, so only its bytes can grow in proportion.
    quadratic: bool = False


ROWS = (
    Row("Queued tasks", "queued_tasks", 1_000_000, 3, most_bytes_each=300),
    Row("Live actors", "live_actors", 100_000, 3, most_bytes_each=4096),
    Row("Tasks and calls, refs dropped", "dropped_refs", 10_000_000, 1, flat=True),
    Row("Tasks, all read", "many_tasks", 200_000),
    Row("Refs in one task's arguments", "many_arguments", 100_000),
    Row("Refs in one `wait`", "long_wait", 200_000),
    Row(
        "A supervisor's children, killed and stopped",
        "supervised_children",
        5_000,
        most_slowdown=15,
    ),
    Row("Nested supervisors", "nested_supervisors", 1_000, most_slowdown=15),
    Row("Named actors", "named_actors", 10_000, most_slowdown=15),
    Row("Events", "many_events", 500_000, 3, flat=True, most_slowdown=15),
    Row("Skynet's leaves", "skynet_leaves", 100_000, 3, most_slowdown=15, most_bytes=1024 * MIB),
    Row("Waiting coroutines", "waiting_coroutines", 100_000, 3, most_bytes_each=2048),
    Row("Pending timers", "pending_timers", 100_000, 3, most_bytes_each=1024),
    Row("Numbers streamed to a slow reader", "streamed_numbers", 1_000_000, 3, flat=True),
    Row("Active entities", "active_entities", 5_000, 3, most_bytes_each=4096),
    Row("Stored entities", "stored_entities", 1_000_000, 1, flat=True, most_slowdown=15),
    Row("The journal of a `wait(refs, 1)` loop", "wait_loop", 2_000, 3, quadratic=True),
    Row("Floor: pages of new memory, written once", "new_pages", 50_000, floor=True),
)


def verdict(target: str, met: bool) -> str:
    return target if met else f"{target} **missed**"


def sized(programs: Path, row: Row) -> list[str]:
    env = plain_environment() | ({"TROUPE_BACKLOG": "8GiB"} if row.name == "queued_tasks" else {})
    # In turn, so that a noisy spell hits both sizes alike.
    pairs = [
        [
            with_new_state([programs / "troupe_bench", row.name, str(count)], env)
            for count in (row.usual, 10 * row.usual)
        ]
        for _ in range(row.samples)
    ]
    seconds, used = (
        [median(pair[size][kind][0] for pair in pairs) for size in (0, 1)]
        for kind in ("seconds", "bytes")
    )
    memory = [f"{number(each)} B each" if row.most_bytes_each else mebibytes(each) for each in used]
    slowdown = seconds[1] / seconds[0]
    targets = [verdict(f"{row.most_slowdown}x the time", slowdown <= row.most_slowdown)]
    if row.floor:
        targets = ["-"]
    if row.quadratic:
        targets = [verdict("64 B a wait", used[1] <= 64 * 10 * row.usual)]
    if row.most_bytes_each:
        targets.append(verdict(f"{row.most_bytes_each:,} B each", used[1] <= row.most_bytes_each))
    if row.most_bytes:
        targets.append(verdict(mebibytes(row.most_bytes), used[1] <= row.most_bytes))
    if row.flat:
        targets.append(verdict("flat memory", used[1] <= used[0] * MOST_GROWTH))
    return [
        row.title,
        f"{row.usual:,}: {number(seconds[0])} s, {memory[0]}",
        f"{number(seconds[1])} s ({slowdown:.1f}x), {memory[1]}",
        ", ".join(targets),
    ]


def mebibytes(amount: float) -> str:
    return f"{number(amount / MIB)} MiB"


def cpu_seconds(pid: int) -> float:
    """By the clock that `clock_getcpuclockid` names, which includes threads that have ended."""
    return time.clock_gettime(~pid << 3 | 2)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True)
class Idle:
    share_of_core: float
    resident_bytes: int

    def __str__(self) -> str:
        return f"{self.share_of_core:.2%} of a core, {mebibytes(self.resident_bytes)}"


def real_nodes(programs: Path, count: int) -> tuple[float, list[Idle]]:
    """A job's tasks a second, and then what each node uses. The head is the first."""
    settling, idling = 6, 10
    with running_cluster(programs, count) as env:
        rate = median(gather([programs / "troupe_bench", "tasks_remote"], env)["tasks_remote"])
        pids = working_nodes(programs, env)
        time.sleep(settling)
        before = [cpu_seconds(pid) for pid in pids]
        time.sleep(idling)
        return rate, [
            Idle((cpu_seconds(pid) - start) / idling, resident_bytes(pid))
            for pid, start in zip(pids, before, strict=True)
        ]


def idle_row(title: str, sizes: list[list[Idle]]) -> list[str]:
    most = [
        Idle(max(each.share_of_core for each in nodes), max(each.resident_bytes for each in nodes))
        for nodes in sizes
    ]
    quiet = all(each.share_of_core < 0.005 and each.resident_bytes < 30 * MIB for each in most)
    return [title, *map(str, most), verdict("0.5%, 30 MiB", quiet)]


def fleet(programs: Path, nodes: int, task_microseconds: int) -> Samples:
    sizes = ["--fleet", str(nodes), "--task-us", str(task_microseconds)]
    return gather([programs / "simulate", *sizes], os.environ)


def broadcast(programs: Path) -> list[str]:
    few, many = (
        gather([programs / "simulate", "--fleet", count, "--broadcast"], os.environ)["slowdown"][0]
        for count in ("10", "100")
    )
    title = "Simulated nodes that read one object"
    return [title, f"10: {few:.2f}x the time of one", f"{many:.2f}x", verdict("4x", many <= 4)]


def entity_fleet(programs: Path) -> list[str]:
    one, many = (
        gather([programs / "simulate", "--fleet", count, "--entities"], os.environ)["rate"][0]
        for count in ("1", "100")
    )
    return [
        "Simulated nodes' calls to entities",
        f"1: {number(one)}/s",
        f"100: {number(many)}/s ({many / one:.0f}x)",
        verdict("80x", many >= 80 * one),
    ]


def efficiencies(programs: Path) -> str:
    rows = [["Simulated cores", "100 µs", "1 ms", "10 ms", "Target at 1 ms"]]
    for nodes in (10, 100, 1000):
        shares = [fleet(programs, nodes, 10**power)["efficiency"][0] for power in (2, 3, 4)]
        target = verdict("85%", shares[1] >= 0.85) if nodes == 1000 else "-"
        rows.append([f"{2 * nodes:,}", *(f"{share:.0%}" for share in shares), target])
    return table(rows)


def clusters(programs: Path) -> list[list[str]]:
    (first, few), (second, many) = real_nodes(programs, 5), real_nodes(programs, 50)
    sent = [fleet(programs, count, 10_000)["messages"][0] for count in (100, 1000)]
    return [
        [
            "Real nodes on one machine",
            f"5: {number(first)} tasks/s",
            f"{number(second)} tasks/s",
            "50 nodes",
        ],
        idle_row("Their head, idle", [few[:1], many[:1]]),
        idle_row("The busiest other node, idle", [few[1:], many[1:]]),
        [
            "Simulated nodes",
            f"100: {sent[0]:.2f} messages a task",
            f"{sent[1]:.2f}",
            verdict("no more messages", sent[1] <= sent[0] * MOST_GROWTH),
        ],
        broadcast(programs),
        entity_fleet(programs),
    ]


def failover(programs: Path, node_timeout: int) -> float:
    """Seconds from the head's death until a key has been stored."""
    settings = f'standby = ["n2"]\nnode_timeout = "{node_timeout}s"'
    with (
        running_postgres(programs.parent) as url,
        running_cluster(programs, 3, url, settings) as env,
    ):
        nodes = json.loads(run([programs / "troupe", "status", "--json"], env))["nodes"]
        start = time.perf_counter()
        os.kill(next(node["pid"] for node in nodes if node["head"]), signal.SIGKILL)
        run([programs / "troupe", "kv", "put", "key", "value"], env)
        return time.perf_counter() - start


def standby(programs: Path) -> list[str]:
    usual, long = (median(failover(programs, each) for _ in range(3)) for each in (3, 30))
    return [
        "A standby serves after the head's death",
        f"`node_timeout` of 3 s: {number(usual)} s",
        f"{number(long)} s",
        verdict("within that and 2 s", usual <= 5 and long <= 32),
    ]


def compiling() -> list[str]:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        source = [f"-I{SOURCES}/libruntime/include", f"{SOURCES}/apps/examples/hello.cpp"]
        for _ in range(3):
            start = time.perf_counter()
            run(["g++", "-std=c++20", "-O2", "-c", *source, "-o", f"{folder}/hello.o"], os.environ)
            times.append(time.perf_counter() - start)
    took = median(times)
    return ["Compiling the README's example", f"{number(took)} s", "-", verdict("4 s", took < 4)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    programs = parser.parse_args().programs
    rows = [["Case", "At the usual size", "At ten times that", "Target"]]
    try:
        for row in ROWS:
            print(f"measuring {row.name}", file=sys.stderr)
            rows.append(sized(programs, row))
        rows += [*clusters(programs), standby(programs), compiling()]
        busy = efficiencies(programs)
    except (OSError, RuntimeError) as problem:
        sys.exit(f"bench: {problem}")
    tables = f"{table(rows)}\n\n{busy}"
    print(tables)
    sys.exit(1 if "**missed**" in tables else 0)


if __name__ == "__main__":
    main()
