"""`troupe up` and `down` against real sshd, on hosts that have neither Troupe nor its libraries.
Also what only real hosts can show: a capture of their traffic, and a disk that is full."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from checkers import require
from namespaces import SKIPPED, add_host, add_switch, isolated, on_host, run
from steps import announce, attempt, environment, eventually, expect

ADDRESSES = {host: (f"10.78.0.{i}", f"fd78::{i}") for i, host in enumerate("abc", 1)}
REMOTE_DIR = "it's $HOME & `true` 远程"
# `./run test` unpacks it there.
SSHD = "sshd/usr/sbin/sshd"
CONFIG = f"""[cluster]
name = "over ssh"
ssh_command = ["ssh", "-F", "{{folder}}/ssh config"]
remote_dir = "{REMOTE_DIR}"
[[node]]
name = "a"
address = "a.test:7101"
listen = "[::]:7101"
[[node]]
name = "b"
address = "b.test:7101"
[[node]]
name = "b2"
address = "b.test:7102"
[[node]]
name = "c"
address = "[fd78::3]:7101"
ssh = "root@c.test"
"""
# The libraries are deleted in an overlay, before that takes the place of the real folder.
HOST_SETUP = """set -e
mkdir "$1/upper" "$1/work" "$1/merged"
mount -t overlay overlay -o "lowerdir=$2,upperdir=$1/upper,workdir=$1/work" "$1/merged"
rm "$1"/merged/libcaf_* "$1"/merged/libspdlog* "$1"/merged/libfmt* "$1"/merged/libtomlplusplus*
mount --bind "$1/merged" "$2"
# As on any Debian host, its own name leads to loopback.
(echo "127.0.1.1 ${1##*/}.test" && grep -v " ${1##*/}.test" /etc/hosts) >"$1/hosts"
mount --bind "$1/hosts" /etc/hosts
cp "$5" "$1/sshd"
mount --bind "$3" ~root
exec "$1/sshd" -D -e -f "$4"
"""


class Hosts:
    def __init__(self, programs: Path, folder: Path) -> None:
        self.programs = programs
        self.folder = folder
        self.settings = {"TROUPE_CLUSTER": str(folder / "cluster.toml")}
        (folder / "cluster.toml").write_text(CONFIG.format(folder=folder))
        add_switch()
        for host, (four, six) in ADDRESSES.items():
            add_host(host, f"{four}/24", f"{six}/64 nodad")
        (folder / "hosts").write_text(
            "".join(f"{four} {host}.test\n" for host, (four, _) in ADDRESSES.items())
        )
        run("mount", "--bind", folder / "hosts", "/etc/hosts")
        (folder / "state" / "head").mkdir(parents=True)
        run("mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", folder / "state" / "head")
        self.make_keys()
        self.servers = {host: self.start_sshd(host) for host in "bc"}

    def make_keys(self) -> None:
        folder = self.folder
        for key in ("host_key", "user_key"):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "known").write_text("*.test " + (folder / "host_key.pub").read_text())
        (folder / "ssh config").write_text(
            f"IdentityFile {folder}/user_key\nUserKnownHostsFile {folder}/known\n"
            "KexAlgorithms curve25519-sha256\n"
        )
        (folder / "sshd_config").write_text(
            f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/user_key.pub\n"
            "StrictModes no\nPidFile none\n"
        )
        Path("/run/sshd").mkdir()
        users = Path("/etc/passwd").read_text() + "sshd:x:7022:65534::/run/sshd:/bin/false\n"
        (folder / "passwd").write_text(users)
        run("mount", "--bind", folder / "passwd", "/etc/passwd")

    def start_sshd(self, host: str) -> subprocess.Popen[bytes]:
        scratch = Path("/run") / host
        for made in (scratch, self.folder / host):
            made.mkdir()
        libraries = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")
        log = self.folder / f"sshd-{host}.log"
        script: list[str | Path] = [
            "sh",
            "-c",
            HOST_SETUP,
            "sh",
            scratch,
            libraries,
            self.folder / host,
            self.folder / "sshd_config",
            self.programs.parent / SSHD,
        ]
        server = subprocess.Popen(
            [*on_host(host), "unshare", "--mount", *script], stderr=log.open("w")
        )
        eventually(f"sshd listens on {host}", lambda: "listening" in log.read_text())
        return server

    def words(self, program: str, *more: str) -> list[str | Path]:
        return [*on_host("a"), self.programs / program, *more]

    def expect(self, part: str, *words: str, status: int = 0) -> str:
        return expect(part, *self.words(*words), settings=self.settings, status=status)

    def node(self, name: str) -> dict[str, Any]:
        nodes = json.loads(self.expect("", "troupe", "status", "--json"))["nodes"]
        return next(dict(each) for each in nodes if each["name"] == name)

    def copied(self, host: str) -> dict[str, int]:
        remote = self.folder / host / REMOTE_DIR
        return {
            path.name: path.stat().st_ino
            for path in [remote / "troupe", *(remote / "lib").iterdir()]
        }


def up_copies_only_what_is_lacking(hosts: Hosts) -> None:
    hosts.expect("up with 4 nodes (4 started)", "troupe", "up")
    first = hosts.copied("b")
    require(any(name.startswith("libcaf_core") for name in first), f"CAF is not among {first}")
    require(not any(name.startswith("libssl") for name in first), f"OpenSSL is among {first}")
    for private in ("state/secret", "cluster.toml"):
        mode = (hosts.folder / "b" / REMOTE_DIR / private).stat().st_mode
        require(mode & 0o077 == 0, f"others can read {private}")
    hosts.expect("accepted 13176389", "ep", "S")
    hosts.expect("(0 started)", "troupe", "up")
    hosts.expect("has drained", "troupe", "drain", "b")
    os.kill(hosts.node("c")["pid"], signal.SIGKILL)
    hosts.expect("(2 started)", "troupe", "up")
    require(hosts.copied("b") == first, "something was copied again")


def a_capture_holds_no_argument(hosts: Hosts) -> None:
    capture, log = hosts.folder / "capture", hosts.folder / "tcpdump.log"
    words: list[str | Path] = [
        "tcpdump",
        "-i",
        "switch",
        "-U",
        "--immediate-mode",
        "-B",
        "65536",
        "-Z",
        "root",
        "-w",
        "-",
    ]
    with subprocess.Popen(words, stdout=capture.open("wb"), stderr=log.open("w")) as tcpdump:
        eventually("tcpdump listens", lambda: "listening" in log.read_text())
        hosts.expect("between-ourselves", "test_tenant", "whisper", "between-ourselves", "c")
        # This shows that the capture would have found it.
        run(*on_host("b"), "bash", "-c", "echo said-aloud >/dev/udp/c.test/9")
        eventually("the capture has clear text", lambda: b"said-aloud" in capture.read_bytes())
        tcpdump.terminate()
    packets = capture.read_bytes()
    require(len(packets) > 3 * 1_700_000, f"the capture has only {len(packets)} bytes")
    require(b"between-ourselves" not in packets, "an argument crossed in the clear")


def a_full_disk_is_named_and_loses_nothing(hosts: Hosts) -> None:
    hosts.expect("5\n", "tally", "5")
    for key in "abcd":
        subprocess.run(
            hosts.words("troupe", "kv", "put", f"large/{key}"),
            env=environment(hosts.settings),
            input=b"x" * 900_000,
            check=True,
        )
    filler = hosts.folder / "state" / "head" / "filler"
    attempt("dd", "if=/dev/zero", f"of={filler}", "bs=64k")
    note = hosts.node("a").get("note", "")
    for name in ("state", "coordination", "data"):
        require(f"{name}.db: the disk is full" in note, f"the head says: {note}")
    hosts.expect("the disk is full", "tally", "100", status=1)
    hosts.expect("the disk is full", "troupe", "kv", "put", "small", "1", status=1)
    hosts.expect("large/d", "troupe", "kv", "list", "large")
    hosts.expect("accepted 13176389", "ep", "S")
    hosts.expect("", "troupe", "kv", "delete", "large")
    # The call that has waited for room takes effect now.
    hosts.expect("107\n", "tally", "2")
    filler.unlink()


def down_stops_all_and_the_state_returns(hosts: Hosts) -> None:
    pids = [hosts.node(name)["pid"] for name in ("a", "b", "b2", "c")]
    os.kill(pids[-1], signal.SIGSTOP)
    hosts.expect("(4 stopped)", "troupe", "down")
    eventually(
        "the nodes have ended", lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids)
    )
    hosts.expect("(4 started)", "troupe", "up")
    hosts.expect("108\n", "tally")
    hosts.expect("(4 stopped)", "troupe", "down")


def a_host_without_sshd_is_named(hosts: Hosts) -> None:
    hosts.servers["c"].terminate()
    hosts.servers["c"].wait()
    text = hosts.expect("on host root@c.test: ", "troupe", "up", status=1)
    require("Connection refused" in text and text.count("\n") == 1, text)
    require(hosts.node("a")["state"] == "alive", "the head was stopped again")


def inside(folder: Path) -> int:
    hosts = Hosts(Path(sys.argv[1]).resolve(), folder)
    for step in (
        up_copies_only_what_is_lacking,
        # Before the head's files have free pages, in which small writes would still fit.
        a_full_disk_is_named_and_loses_nothing,
        a_capture_holds_no_argument,
        down_stops_all_and_the_state_returns,
        a_host_without_sshd_is_named,
    ):
        announce(step.__name__)
        step(hosts)
    return 0


if __name__ == "__main__":
    if os.geteuid() != 0 or not (Path(sys.argv[1]).resolve().parent / SSHD).exists():
        print("skipped: this needs root, and the sshd that `./run test` unpacks")
        sys.exit(SKIPPED)
    sys.exit(isolated(inside))
