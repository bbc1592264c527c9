"""Runs the programs that take samples, and gathers what they print."""

import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

Samples = dict[str, list[float]]
Command = Sequence[str | Path]

LONGEST_RUN_SECONDS = 900


def run(command: Command, env: Mapping[str, str]) -> str:
    """Gives the command's output, or raises RuntimeError with the end of its errors."""
    done = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=LONGEST_RUN_SECONDS, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(
            f"{Path(command[0]).name} exited with {done.returncode}: {done.stderr.strip()[-500:]}"
        )
    return done.stdout


def use_loopback_alone(peer: str) -> None:
    """Exits unless this is a network namespace with nothing else."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(f"{peer} may run only in a network namespace that has loopback alone")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def gather(command: Command, env: Mapping[str, str]) -> Samples:
    """Reads the lines "sample NAME RATE" that a command prints."""
    samples: Samples = defaultdict(list)
    for words in map(str.split, run(command, env).splitlines()):
        if words[:1] == ["sample"]:
            samples[words[1]].append(float(words[2]))
    return dict(samples)


def first_results(command: Command, env: Mapping[str, str], count: int) -> Samples:
    """Times a command from its start until it prints "first result", in starts a second."""
    rates = []
    for _ in range(count):
        start = time.perf_counter()
        with subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process:
            if not any(line == "first result\n" for line in process.stdout or []):
                raise RuntimeError(f"{Path(command[0]).name} gave no first result")
            rates.append(1 / (time.perf_counter() - start))
            process.communicate()
    return {"first_result": rates}
