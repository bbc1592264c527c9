"""Runs the programs that take samples, and gathers what they print."""

import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path

Samples = dict[str, list[float]]
Command = Sequence[str | Path]

LONGEST_RUN_SECONDS = 1800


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


def samples_in(lines: Iterable[str]) -> Samples:
    """Reads those of the form "sample NAME RATE"."""
    samples: Samples = defaultdict(list)
    for words in map(str.split, lines):
        if words[:1] == ["sample"]:
            samples[words[1]].append(float(words[2]))
    return dict(samples)


def gather(command: Command, env: Mapping[str, str]) -> Samples:
    return samples_in(run(command, env).splitlines())


def take_turn(process: subprocess.Popen[str]) -> list[float]:
    """Reads its rates, until it waits for its next turn or ends. One that hangs is killed."""
    limit = threading.Timer(LONGEST_RUN_SECONDS, process.kill)
    limit.start()
    try:
        samples = samples_in(takewhile(lambda line: line != "ready\n", process.stdout or []))
    finally:
        limit.cancel()
    return [rate for rates in samples.values() for rate in rates]


def gather_in_turn(command: Command, envs: Sequence[Mapping[str, str]]) -> list[list[float]]:
    """Runs a command of one case in each environment at once. They take one sample at a time."""
    rates: list[list[float]] = [[] for _ in envs]
    with ExitStack() as stack:
        sides = []
        for env, own in zip(envs, rates, strict=True):
            process = subprocess.Popen(
                command,
                env={**env, "TAKE_TURNS": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            sides.append((stack.enter_context(process), own))
            take_turn(process)
        more = True
        while more:
            for process, own in sides:
                print(file=process.stdin, flush=True)
                taken = take_turn(process)
                own += taken
                more = more and bool(taken)
    for process, _ in sides:
        if process.returncode != 0:
            raise RuntimeError(f"{Path(command[0]).name} exited with {process.returncode}")
    return rates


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
