"""A cluster of nodes on this machine's loopback."""

import os
import socket
import tempfile
from collections.abc import Iterator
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
