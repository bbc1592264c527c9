"""What one task or call takes, in counts, which vary far less than times do."""

import struct
import subprocess
import tempfile
from pathlib import Path
from statistics import median

from local_cluster import plain_environment
from report import number, table
from samples import Command, run

ROWS = (
    ("Tasks, together", "many_tasks", 200_000),
    ("Calls, together", "many_calls", 200_000),
    ("Tasks, one at a time", "task_trips", 10_000),
    ("Calls, one at a time", "call_trips", 10_000),
)
EVENTS = {"raw_syscalls:sys_enter": "System calls", "context-switches": "Context switches"}
# What counting.cpp adds up.
TOTALS = ("Allocations", "Bytes allocated", "Bytes sent")
LAYOUT = struct.Struct("3Q")


def kernel_counts(command: Command, scratch: Path) -> list[int]:
    run(
        ["perf", "stat", "-x,", "-o", scratch, "-e", ",".join(EVENTS), *command],
        plain_environment(),
    )
    lines = [line.split(",") for line in scratch.read_text().splitlines()]
    return [int(fields[0]) for fields in lines if len(fields) > 2 and fields[2] in EVENTS]


def library_counts(command: Command, scratch: Path, library: Path) -> list[int]:
    scratch.write_bytes(bytes(LAYOUT.size))
    run(command, plain_environment() | {"LD_PRELOAD": str(library), "COUNTS_FILE": str(scratch)})
    return list(LAYOUT.unpack(scratch.read_bytes()))


def for_each(programs: Path, case: str, count: int, scratch: Path) -> list[float]:
    """The difference between two sizes leaves out the start and the end."""
    library = programs.resolve() / "libcounting.so"
    commands: list[Command] = [[programs / "troupe_bench", case, str(n * count)] for n in (1, 3)]
    less, more = (
        kernel_counts(each, scratch) + library_counts(each, scratch, library) for each in commands
    )
    return [(high - low) / (2 * count) for low, high in zip(less, more, strict=True)]


def counts_table(programs: Path) -> str:
    rows = [["For each", *EVENTS.values(), *TOTALS]]
    try:
        with tempfile.TemporaryDirectory() as folder:
            for title, case, count in ROWS:
                runs = [for_each(programs, case, count, Path(folder) / "counts") for _ in range(3)]
                middles = (max(0.0, round(median(each), 3)) for each in zip(*runs, strict=True))
                rows.append([title, *map(number, middles)])
    except (OSError, RuntimeError, ValueError, subprocess.TimeoutExpired) as problem:
        return f"Skipped the counts, which need perf and the right to trace: {problem}"
    return table(rows)
