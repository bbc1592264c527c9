"""A PostgreSQL server on the drivers' host."""

import signal
import subprocess
from pathlib import Path

from chaos import await_none
from faults import Cure, send
from hosts import DRIVER, Cluster, address_of, processes
from namespaces import on_host

URL = f"postgresql://troupe:sesame@{address_of(DRIVER)}/postgres"
POSTGRES = Path(__file__).parents[1] / "support/postgres"


class Database:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.server: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        build, data = self.cluster.programs.parent, self.cluster.folder / "database"
        words: list[str | Path] = [POSTGRES, build, data, address_of(DRIVER), "5432"]
        with data.with_suffix(".log").open("a") as log:
            self.server = subprocess.Popen([*on_host(DRIVER), *words], stderr=log)

    def kill_database(self, _: str) -> tuple[str, Cure] | None:
        victim, self.server = self.server, None
        if victim is None:
            return None
        victim.send_signal(signal.SIGSTOP)
        backends = [pid for pid, parent in processes().items() if parent == victim.pid]
        send([victim.pid, *backends], signal.SIGKILL)
        victim.wait()
        await_none(lambda: [f"backend {pid} is left" for pid in backends if pid in processes()])
        return "postgres", self.start
