"""Hosts on one machine, inside namespaces that reach nothing else."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SKIPPED = 77
FOLDER_VARIABLE = "TEST_NAMESPACE_FOLDER"


def run(*words: str | Path, text: str | None = None) -> str:
    return subprocess.run(words, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def add_switch() -> None:
    for shared in ("/run", "/dev/shm"):
        run("mount", "-t", "tmpfs", "tmpfs", shared)
    run("ip", "link", "add", "switch", "up", "type", "bridge")


def add_host(host: str, *addresses: str) -> None:
    run("ip", "netns", "add", host)
    cable = f"link add to-{host} up master switch type veth peer eth0 netns {host}\n"
    run("ip", "-batch", "-", text=cable)
    setup = "".join(f"address add {each} dev eth0\n" for each in addresses)
    run("ip", "-netns", host, "-batch", "-", text=setup + "link set eth0 up\nlink set lo up\n")


def on_host(host: str) -> list[str]:
    return ["nsenter", f"--net=/run/netns/{host}"]


def isolated(body: Callable[[Path], int]) -> int:
    """Starts this script again with a network, mounts and process ids of its own, which all end
    with it, and there runs `body` with a new folder."""
    if FOLDER_VARIABLE in os.environ and os.getppid() == 1:
        return body(Path(os.environ[FOLDER_VARIABLE]))
    unshare = ["unshare", "--net", "--mount-proc", "--pid", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if subprocess.run([*unshare, "nft", "list", "ruleset"]).returncode != 0:
        print("skipped: this needs nftables, and leave to make namespaces")
        return SKIPPED
    folder = os.environ[FOLDER_VARIABLE] = tempfile.mkdtemp(prefix="troupe-hosts-")
    # The shell is the first process there, and so reaps the orphans.
    again = ["bash", "-c", '"$@"; exit', "bash", sys.executable, "-B", *sys.argv]
    status = subprocess.run([*unshare, *again]).returncode
    if status == 0:
        shutil.rmtree(folder)
    else:
        print(f"The logs are in {folder}")
    return status
