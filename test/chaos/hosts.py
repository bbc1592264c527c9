"""A cluster of real nodes, each with a network namespace and a small disk of its own. Make it
only inside namespaces that nothing else uses."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

from namespaces import add_host, add_switch, on_host, run

NODES = ("a", "b", "c")
DRIVER = "driver"
HOSTS = (*NODES, DRIVER)


def address_of(host: str) -> str:
    return f"10.77.0.{HOSTS.index(host) + 1}"


def processes() -> dict[int, int]:
    """The parent of each process in this namespace that is not a zombie."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, *_ = path.read_text().rpartition(")")[2].split()
        except (OSError, ValueError):
            continue
        if state != "Z":
            found[int(path.parent.name)] = int(parent)
    return found


class Cluster:
    def __init__(self, programs: Path, folder: Path, database: str = "") -> None:
        self.programs = programs
        self.folder = folder
        self.config = folder / "cluster.toml"
        self.nodes: dict[str, subprocess.Popen[bytes]] = {}
        self.cuts: list[tuple[str, str]] = []
        add_switch()
        for host in HOSTS:
            self.add_host(host)
        self.config.write_text(
            (f'[cluster]\ndatabase = "{database}"\nstandby = ["b", "c"]\n' if database else "")
            + "".join(
                f'[[node]]\nname = "{name}"\naddress = "{address_of(name)}:7101"\n'
                'cpus = 2\nstore = "2MiB"\n'
                for name in NODES
            )
        )
        run(programs / "troupe", "init", "--config", self.config)
        for name in NODES:
            self.start(name)

    def add_host(self, host: str) -> None:
        add_host(host, f"{address_of(host)}/24")
        self.disk(host).mkdir(parents=True)
        run("mount", "-t", "tmpfs", "-o", f"size={self.disk_size()}", "tmpfs", self.disk(host))

    def disk_size(self) -> int:
        """Each of four jobs may be sending its program, which a sanitizer makes very large."""
        return (512 << 20) + 4 * (self.programs / "histories").stat().st_size

    def disk(self, host: str) -> Path:
        return self.folder / "state" / "nodes" / host

    def launch(
        self, host: str, words: list[str], out: Path, log: Path, watch: bool = True
    ) -> subprocess.Popen[bytes]:
        settings = {
            "TROUPE_CLUSTER": str(self.config),
            "TROUPE_STORE": "2MiB",
            "TROUPE_WATCH": str(int(watch)),
            "TMPDIR": str(self.disk(host)),
            "LD_PRELOAD": str(self.programs / "libtest_trouble.so"),
            "TROUBLE": str(self.folder),
        }
        inherited = {
            name: text for name, text in os.environ.items() if not name.startswith("TROUPE_")
        }
        with out.open("ab") as output, log.open("ab") as errors:
            return subprocess.Popen(
                [*on_host(host), self.programs / words[0], *words[1:]],
                env=inherited | settings,
                stdout=output,
                stderr=errors,
            )

    def start(self, name: str) -> None:
        if name not in self.nodes:
            log = self.folder / f"{name}.log"
            self.nodes[name] = self.launch(name, ["troupe", "node", "--name", name], log, log)

    def workers(self, name: str) -> list[int]:
        node = self.nodes.get(name)
        return [pid for pid, parent in processes().items() if node and parent == node.pid]

    def apply_cuts(self, host: str) -> None:
        """Drops the packets on arrival, so that their sender is told nothing."""
        rules = "".join(
            f"ip saddr {address_of(source)} drop\n"
            for source, target in self.cuts
            if target == host
        )
        chain = f"chain cuts {{\ntype filter hook input priority 0\n{rules}}}"
        table = f"flush ruleset\ntable ip chaos {{\n{chain}\n}}\n"
        run(*on_host(host), "nft", "-f", "-", text=table)

    def flag_of(self, host: str, kind: str) -> Path:
        """The host has that trouble of test/support/trouble.cpp while this file exists."""
        words = [*on_host(host), "stat", "--dereference", "--format=%i", "/proc/self/ns/net"]
        return self.folder / f"{kind}-{int(subprocess.check_output(words))}"

    def resize_disk(self, host: str, full: bool) -> None:
        """A full disk has the size of what is on it now, so that only a deletion makes room."""
        usage = os.statvfs(self.disk(host))
        used = max(usage.f_blocks - usage.f_bfree, 1) * usage.f_bsize
        size = used if full else self.disk_size()
        words: list[str | Path] = ["mount", "-o", f"remount,size={size}", self.disk(host)]
        if subprocess.run(words, stderr=subprocess.DEVNULL).returncode != 0:
            self.resize_disk(host, full)  # It has grown meanwhile.

    def troupe(self, verb: str, *words: str | Path) -> subprocess.CompletedProcess[str]:
        start: list[str | Path] = [*on_host(DRIVER), self.programs / "troupe", verb, *words]
        settings = os.environ | {"TROUPE_CLUSTER": str(self.config)}
        return subprocess.run(start, env=settings, capture_output=True, text=True)

    def status(self) -> list[dict[str, Any]]:
        done = self.troupe("status", "--json")
        return list(json.loads(done.stdout)["nodes"]) if done.returncode == 0 else []

    def leftovers(self) -> list[str]:
        """All that should not be there while no job is running."""
        ours = {1, os.getpid(), *(node.pid for node in self.nodes.values())}
        found = [f"process {pid}" for pid in processes() if pid not in ours]
        for name, node in self.nodes.items():
            found += [f"node {name} {what}" for what in held_by(node.pid)]
        files = [*(self.folder / "state" / "nodes").rglob("*"), *Path("/dev/shm").rglob("*")]
        kept = re.compile(r".*/(lock|[0-9a-f]{64}(/program|/lib/[^/]+)?)")
        return found + [
            f"file {path}" for path in files if path.is_file() and not kept.fullmatch(str(path))
        ]


def held_by(pid: int) -> list[str]:
    """An idle node maps only its store, and neither that nor its spill file has pages."""
    found = [
        f"maps {line.split(maxsplit=5)[5]}"
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
        # The second is ThreadSanitizer's own.
        if line.endswith("(deleted)") and not re.search(r"troupe-store|/tsan\.rodata\.", line)
    ]
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        try:
            target, blocks = os.readlink(entry), entry.stat().st_blocks
        except OSError:
            continue
        if "troupe-secret" in target:
            continue
        if "troupe-blame" in target or (target.endswith("(deleted)") and blocks > 0):
            found.append(f"holds {target}, of {blocks} blocks")
    return found
