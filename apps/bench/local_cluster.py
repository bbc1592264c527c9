"""A cluster of nodes on this machine's loopback."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from samples import Command, Samples, gather, run

POSTGRES = Path(__file__).resolve().parents[2] / "test/support/postgres"


def plain_environment() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith("TROUPE_")}


def with_new_state(command: Command, env: Mapping[str, str]) -> Samples:
    """Its entities are stored beside the program, as a temporary folder may be in memory."""
    with tempfile.TemporaryDirectory(dir=Path(command[0]).parent) as folder:
        return gather(command, {**env, "TROUPE_STATE_DIR": folder})


@contextmanager
def running_postgres(build: Path) -> Iterator[str]:
    """Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(dir=build) as folder:
        log = Path(folder) / "log"
        words: Command = [POSTGRES, build, Path(folder) / "data", "127.0.0.1", str(port)]
        with log.open("w") as errors, subprocess.Popen(words, stderr=errors) as server:
            try:
                while "ready to accept" not in log.read_text():
                    if server.poll() is not None:
                        raise RuntimeError(f"PostgreSQL has not started: {log.read_text()}")
                    time.sleep(0.1)
                yield f"postgresql://troupe:sesame@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGINT)


def config_for(count: int, settings: str) -> str:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        nodes = "".join(
            f'[[node]]\nname = "n{number}"\naddress = "127.0.0.1:{server.getsockname()[1]}"\n'
            for number, server in enumerate(servers, 1)
        )
    return f'[cluster]\nname = "bench"\n{settings}\n{nodes}'


@contextmanager
def running_cluster(
    programs: Path, count: int, database: str = "", settings: str = ""
) -> Iterator[dict[str, str]]:
    """Its nodes are n1, n2 and so on. Gives the environment that leads to it."""
    with tempfile.TemporaryDirectory(dir=programs) as folder:
        config = Path(folder) / "cluster.toml"
        config.write_text(config_for(count, settings))
        env = plain_environment() | {"TROUPE_CLUSTER": str(config), "TROUPE_DATABASE": database}
        try:
            run([programs / "troupe", "up"], env)
            yield env
        finally:
            run([programs / "troupe", "down"], env)


def working_nodes(programs: Path, env: Mapping[str, str]) -> list[int]:
    """Their pids, from n1 on. Raises RuntimeError unless each has run a task."""
    nodes = json.loads(run([programs / "troupe", "status", "--json"], env))["nodes"]
    if not all(node["finished"] for node in nodes):
        raise RuntimeError("a node ran no task")
    return [node["pid"] for node in sorted(nodes, key=lambda node: int(node["name"][1:]))]
