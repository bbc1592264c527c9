"""Runs docker/compose.yaml on an internal network, and does things to it while jobs run."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from checkers import require
from images import base_image, require_docker
from steps import PATIENCE, SOURCES, announce, attempt, environment, eventually, expect, fetch

OVERRIDE = """networks:
  default:
    internal: true
services:
  head:
    ports: []
  worker:
    cpus: 1
    mem_limit: 1g
"""
PROGRAMS = ("troupe", "bank", "ep", "tally")
# The published result of the NAS benchmark's class A.
EP_ACCEPTED = "accepted 210832767"


def build_image(name: str, base: str, programs: Path | None, folder: Path) -> None:
    """With `programs`, those take the place of the stage that compiles."""
    announce("building the image")
    context = SOURCES
    if programs:
        context = folder / "context"
        shutil.copytree(SOURCES / "docker", context / "docker")
        (context / "programs").mkdir()
        expect("", "install", "-s", *(programs / each for each in PROGRAMS), context / "programs")
        recipe = context / "docker" / "Dockerfile"
        start, _, last = recipe.read_text().split("\nFROM ")
        recipe.write_text(f"{start}\nFROM scratch AS build\nCOPY programs /programs\nFROM {last}")
    # apt reaches its mirror as it does from this machine.
    build = ["docker", "build", "--force-rm", "--network=host", f"--build-arg=BASE={base}"]
    for tag, file in ((name, "Dockerfile"), (f"{name}-postgres", "postgres.Dockerfile")):
        expect("", *build, "-t", tag, "-f", context / "docker" / file, context)


class Cluster:
    def __init__(self, image: str, programs: Path, folder: Path) -> None:
        self.image = image
        self.programs = programs
        self.folder = folder
        self.network = f"{image}_default"
        (folder / "override.yaml").write_text(OVERRIDE)
        tool = (
            ["docker", "compose"]
            if attempt("docker", "compose", "version")[0] == 0
            else ["docker-compose"]
        )
        self.command: list[str | Path] = [
            *tool,
            "-p",
            image,
            "-f",
            SOURCES / "docker" / "compose.yaml",
            "-f",
            folder / "override.yaml",
        ]
        # Port 0 is any free one.
        self.settings = {"TROUPE_IMAGE": image, "TROUPE_PORT": "0", "TROUPE_DASHBOARD_PORT": "0"}

    def compose(self, *words: str, part: str = "") -> str:
        return expect(part, *self.command, *words, settings=self.settings)

    def containers(self, service: str) -> list[str]:
        labels = (
            f"--filter=label=com.docker.compose.{each}"
            for each in (f"project={self.image}", f"service={service}")
        )
        return sorted(expect("", "docker", "ps", "--all", "--quiet", *labels).split())

    def nodes(self) -> list[dict[str, Any]]:
        status, text = attempt(
            "docker", "exec", self.containers("head")[0], "troupe", "status", "--json"
        )
        return (
            [each for each in json.loads(text)["nodes"] if each["state"] == "alive"]
            if status == 0
            else []
        )

    def await_workers(self, count: int) -> None:
        eventually(f"{count} workers have joined", lambda: len(self.nodes()) == count + 1)

    def scale(self, count: int) -> None:
        self.compose("up", "--detach", "--no-build", "--no-recreate", "--scale", f"worker={count}")
        self.await_workers(count)

    def from_host(self) -> dict[str, str]:
        heads = [
            inspect(each)["NetworkSettings"]["Networks"][self.network]["IPAddress"] + ":7101"
            for each in self.containers("head") + self.containers("standby")
        ]
        secret = self.compose("exec", "-T", "head", "cat", "/run/troupe/secret")
        return {"TROUPE_HEAD": ",".join(heads), "TROUPE_SECRET": secret}


def inspect(container: str) -> dict[str, Any]:
    return dict(json.loads(expect("", "docker", "inspect", container))[0])


def works_in(container: str, *programs: str) -> bool:
    listing = attempt("docker", "top", container, "-o", "pid,args")[1]
    return all(f"{program} (troupe worker)" in listing for program in programs)


class Load:
    """`bank` and `ep`, each in a container of its own, again and again until they are told."""

    SCRIPT = """trap 'last=1' TERM
trap 'held=1' USR1
trap 'held=' USR2
while [ -z "$last" ]; do if [ -n "$held" ]; then sleep 0.1; else "$@" || exit; fi; done"""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        for words in (("bank", "20000"), ("ep", "A")):
            start = [
                "run",
                "-T",
                "--rm",
                "--name",
                f"{cluster.image}-{words[0]}",
                "driver",
                "sh",
                "-c",
                self.SCRIPT,
                "sh",
                *words,
            ]
            log = (cluster.folder / words[0]).open("w")
            self.running[words[0]] = subprocess.Popen(
                [*cluster.command, *start],
                env=environment(cluster.settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def output(self, program: str) -> str:
        return (self.cluster.folder / program).read_text()

    def signal(self, program: str, name: str) -> None:
        expect("", "docker", "kill", f"--signal={name}", f"{self.cluster.image}-{program}")

    @contextmanager
    def starting_no_job(self, worker: str) -> Iterator[None]:
        """Runs that have reached the cluster go on meanwhile."""

        def is_starting(program: str) -> bool:
            own = expect("", "docker", "top", f"{self.cluster.image}-{program}", "-o", "pid,comm")
            return program in own.split() and not works_in(worker, program)

        for program in self.running:
            self.signal(program, "USR1")
        eventually("no job is starting", lambda: not any(map(is_starting, self.running)))
        yield
        for program in self.running:
            self.signal(program, "USR2")

    def await_work(self, container: str) -> None:
        """Returns while both programs have processes in that worker."""

        def has_both() -> bool:
            for program, each in self.running.items():
                require(each.poll() is None, f"{program} has failed:\n{self.output(program)}")
            return works_in(container, *self.running)

        eventually(f"both programs work in {container}", has_both)

    def finish(self) -> None:
        for program, right in (
            ("bank", "every transfer appears exactly once"),
            ("ep", EP_ACCEPTED),
        ):
            self.signal(program, "TERM")
            status = self.running[program].wait(2 * PATIENCE)
            text = self.output(program)
            results = text.count("accepted" if program == "ep" else "acknowledged")
            require(
                status == 0 and text.count(right) == results > 0, f"{program} went wrong:\n{text}"
            )
            announce(f"{program} was right {results} times, and lost {text.count('is lost')} nodes")


def it_starts_safe_and_healthy(cluster: Cluster) -> None:
    cluster.compose("up", "--detach", "--no-build")
    cluster.await_workers(3)
    worker = cluster.containers("worker")[0]
    eventually(
        "a worker is healthy", lambda: inspect(worker)["State"]["Health"]["Status"] == "healthy"
    )
    require(expect("", "docker", "exec", worker, "id", "-u") != "0\n", "it runs as root")
    in_image = expect(
        "", "docker", "run", "--rm", "--network=none", cluster.image, "ls", "-A", "/run/troupe"
    )
    require(in_image == "", f"the image holds {in_image}")
    for node in cluster.nodes()[1:]:
        require(
            node["cpus"] == 1 and node["store"]["capacity"] <= 0.31 * 2**30,
            f"the limits of its cgroup are not in {node}",
        )
    cluster.compose("run", "-T", "--rm", "driver", "tally", "5", part="5")
    cluster.compose("exec", "-T", "head", "troupe", "jobs", part="tally")
    url = cluster.compose("exec", "-T", "head", "troupe", "dashboard")
    metrics = f"http://{cluster.from_host()['TROUPE_HEAD'].replace(':7101', ':7100')}/metrics"
    require(fetch(metrics)[0] == 401, "the dashboard needs no token")
    _, text = fetch(metrics + url[url.index("?") :].strip())
    require('troupe_node_up{node="head"} 1' in text, f"the metrics are {text}")
    expect("7\n", cluster.programs / "tally", "2", settings=cluster.from_host())
    # The image has neither its library, nor its folder.
    expect("20\n", cluster.programs / "test_with_library", settings=cluster.from_host())
    # It reads a large object from the head, whose own name for itself means nothing here.
    expect(
        "far\n",
        cluster.programs / "test_tenant",
        "whisper",
        "far",
        "head",
        settings=cluster.from_host(),
    )


def jobs_stay_right_through_faults(cluster: Cluster) -> None:
    load = Load(cluster)
    first, second, third = cluster.containers("worker")
    faults = [
        (first, ["kill"], ["start"]),
        (second, ["pause"], ["unpause"]),
        (
            third,
            ["network", "disconnect", cluster.network],
            ["network", "connect", cluster.network],
        ),
    ]
    for victim, strike, cure in faults:
        load.await_work(victim)
        announce(f"docker {' '.join(strike)}")
        expect("", "docker", *strike, victim)
        time.sleep(4)  # Past the node timeout.
        expect("", "docker", *cure, victim)
        cluster.await_workers(3)
    load.await_work(third)
    # No job can start while the head is down.
    with load.starting_no_job(third):
        announce("the head is killed")
        for verb in ("kill", "start"):
            expect("", "docker", verb, cluster.containers("head")[0])
        cluster.await_workers(3)
    announce("scaling to four, and then to two")
    before = set(cluster.containers("worker"))
    cluster.scale(4)
    load.await_work((set(cluster.containers("worker")) - before).pop())
    cluster.scale(2)
    load.finish()


def sigterm_stops_it_cleanly_and_the_state_returns(cluster: Cluster) -> None:
    cluster.compose("stop")
    for each in cluster.containers("head") + cluster.containers("worker"):
        require(inspect(each)["State"]["ExitCode"] == 0, expect("", "docker", "logs", each))
    cluster.compose("down")
    cluster.scale(1)
    expect("8\n", cluster.programs / "tally", settings=cluster.from_host())


def its_state_can_be_in_postgres(cluster: Cluster) -> None:
    cluster.compose("down", "--volumes")
    cluster.settings["TROUPE_DATABASE"] = "postgresql://troupe:sesame@database/postgres"
    cluster.command += ["--profile", "postgres"]
    for total in ("1\n", "2\n"):
        cluster.scale(1)
        cluster.compose("exec", "-T", "head", "troupe", "status", part="PostgreSQL database")
        expect(total, cluster.programs / "tally", settings=cluster.from_host())
        cluster.compose("down")


def a_standby_has_all_that_a_destroyed_head_acknowledged(cluster: Cluster) -> None:
    cluster.command += ["-f", SOURCES / "docker" / "standby.yaml"]
    cluster.compose("up", "--detach", "--no-build", "--scale", "worker=2")
    eventually("the standby and the workers have joined", lambda: len(cluster.nodes()) == 4)
    settings, troupe = cluster.from_host(), cluster.programs / "troupe"
    totals: list[int] = []
    keys: list[str] = []
    is_over = threading.Event()

    def write() -> None:
        while not is_over.is_set():
            status, text = attempt(cluster.programs / "tally", settings=settings)
            totals.extend([int(text.split()[-1])] if status == 0 else [])
            key = f"key{time.monotonic_ns()}"
            if attempt(troupe, "kv", "put", key, key, settings=settings)[0] == 0:
                keys.append(key)

    def await_writes() -> None:
        before = len(totals), len(keys)
        eventually("more is stored", lambda: len(totals) > before[0] + 5 and len(keys) > before[1])

    bank: list[str | Path] = [cluster.programs / "bank", "20000"]
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            expect("", troupe, "submit", "--name", "books", "--", *bank, settings=settings)
            await_writes()
            announce("the head is destroyed")
            expect("", "docker", "rm", "--force", cluster.containers("head")[0])
            expect("", "docker", "volume", "rm", f"{cluster.image}_state")
            await_writes()
        finally:
            is_over.set()
        writer.result()
    require(totals == sorted(set(totals)), f"the tally has gone back: {totals}")
    for key in keys:
        expect(key, troupe, "kv", "get", key, settings=settings)
    expect("", troupe, "wait", "books", settings=settings)
    in_driver = ("run", "-T", "--rm", "driver")
    cluster.compose(*in_driver, "troupe", "logs", "books", part="appears exactly once")
    cluster.compose(*in_driver, "ep", "A", part=EP_ACCEPTED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder with troupe and the examples")
    parser.add_argument("--whole", action="store_true", help="compile inside the image")
    given = parser.parse_args()
    require_docker()
    steps: list[Callable[[Cluster], None]] = [
        it_starts_safe_and_healthy,
        jobs_stay_right_through_faults,
        sigterm_stops_it_cleanly_and_the_state_returns,
        its_state_can_be_in_postgres,
        a_standby_has_all_that_a_destroyed_head_acknowledged,
    ]
    with base_image() as base, tempfile.TemporaryDirectory() as folder:
        cluster = Cluster(f"troupe-test-{os.getpid()}", given.programs.resolve(), Path(folder))
        try:
            build_image(
                cluster.image, base, None if given.whole else cluster.programs, cluster.folder
            )
            added = inspect(cluster.image)["Size"] - inspect(base)["Size"]
            announce(f"the image adds {added >> 20} MiB to its base")
            for step in steps:
                announce(step.__name__)
                step(cluster)
        except BaseException:
            print(attempt(*cluster.command, "logs", "--tail=40", settings=cluster.settings)[1])
            raise
        finally:
            left = [
                each
                for service in ("driver", "worker", "standby", "head")
                for each in cluster.containers(service)
            ]
            attempt("docker", "rm", "--force", *left)
            attempt(*cluster.command, "down", "--volumes", settings=cluster.settings)
            attempt("docker", "image", "rm", "--force", cluster.image, f"{cluster.image}-postgres")


if __name__ == "__main__":
    main()
