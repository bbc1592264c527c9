"""A cluster of nodes on this machine's loopback."""

import json
import os
import socket
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from samples import run


def plain_environment() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith("TROUPE_")}


def config_for(count: int) -> str:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        nodes = "".join(
            f'[[node]]\nname = "n{number}"\naddress = "127.0.0.1:{server.getsockname()[1]}"\n'
            for number, server in enumerate(servers, 1)
        )
    return f'[cluster]\nname = "bench"\n{nodes}'


@contextmanager
def running_cluster(programs: Path, count: int) -> Iterator[dict[str, str]]:
    """Its nodes are n1, n2 and so on. Gives the environment that leads to it."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "cluster.toml"
        config.write_text(config_for(count))
        env = plain_environment() | {"TROUPE_CLUSTER": str(config)}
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
