"""Looks at the dashboard in Chromium, on a network that has loopback alone. It leaves its
screenshots in the build's folder."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from browser import Browser, chromium
from checkers import require
from namespaces import isolated, run
from steps import announce, attempt, environment, eventually, expect, fetch

PROGRAMS = Path(sys.argv[1]).resolve()
BUILD = PROGRAMS.parent
TROUPE = PROGRAMS / "troupe"
URL = "http://127.0.0.1:7100/"
NODE = '[[node]]\nname = "{}"\naddress = "127.0.0.1:{}"\ncpus = 2\nstore = "64MiB"\n'
COLOURS = """new Set(new Uint32Array((canvas => canvas.getContext('2d')
    .getImageData(0, 0, canvas.width, canvas.height).data.buffer)
    (document.querySelector('canvas')))).size"""


def write_config(folder: Path, lines: str = "") -> dict[str, str]:
    nodes = "".join(NODE.format(name, 7101 + i) for i, name in enumerate("abc"))
    (folder / "cluster.toml").write_text(f'[cluster]\nname = "demo"\n{lines}\n{nodes}gpus = 1\n')
    return {"TROUPE_CLUSTER": str(folder / "cluster.toml")}


@contextmanager
def cluster(folder: Path, lines: str = "") -> Iterator[dict[str, str]]:
    settings = write_config(folder, lines)
    expect("is up", TROUPE, "up", settings=settings)
    yield settings
    expect("is down", TROUPE, "down", settings=settings)


@contextmanager
def job(name: str, settings: dict[str, str]) -> Iterator[Iterator[str]]:
    """Gives the lines that it prints. It is shown under its own name."""
    with subprocess.Popen(
        [name, name],
        executable=PROGRAMS / "test_observed",
        env=environment(settings | {"LINGER": "1"}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if "TROUPE_DASHBOARD" in settings else None,
        text=True,
    ) as driver:
        try:
            yield (line.strip() for line in driver.stdout or [])
        finally:
            driver.kill()


def check_metrics(url: str, *parts: str) -> None:
    eventually(f"the metrics have {parts}", lambda: all(p in fetch(url)[1] for p in parts))
    run(BUILD / "prometheus/usr/bin/promtool", "check", "metrics", text=fetch(url)[1])


def check_pipeline(page: Browser, settings: dict[str, str]) -> None:
    announce("a job with a little of everything")
    with job("pipeline", settings) as lines:
        result = next(each for each in lines if len(each) == 32)
        page.await_text("#functions", "load", "60/60", "model::learn", "61/61")
        require("unknown" not in page.text("#functions"), "a function has no kind")
        page.await_text("#tree", "supervisor learners", "one_for_one", "actor exact")
        page.await_text("#marks", "task clean was killed by SIGABRT", "actor exact is back")
        page.await_text("#data", "samples", "1,000")
        cells = page.text("#tree").split("actor exact")[1].splitlines()[0].split("\t")
        require(cells[3] == "1" and " B at " in cells[4], f"no restart or checkpoint in {cells}")
        require(page.evaluate(COLOURS) > 20, "the stream of tasks is blank")
        page.type("#subject", result + "\n")
        page.await_text("#trace", "task report", "and returned")
        boxes = page.evaluate("document.querySelectorAll('#trace svg g').length")
        require(boxes == 11, f"the lineage has {boxes} objects")
        page.evaluate("scrollTo(0, 0)")
        page.photograph(BUILD / "dashboard.png")
        page.click("#trace svg g:last-child")
        page.await_text("#trace", "task load")
        page.click("#marks summary")
        page.await_text("#marks", "observed.cpp:")
        trace = page.evaluate("fetch(document.querySelector('#timeline').href).then(r => r.json())")
        require(len(trace["traceEvents"]) > 200, "the trace is short")
        check_metrics(URL + "metrics", 'function="load",kind="task"} 60', 'node_up{node="c"} 1')
    page.await_text("#jobs", "lost")


def check_markup(page: Browser, settings: dict[str, str]) -> None:
    announce("names that hold markup")
    name = b'<b>"\xff\\\n'
    subprocess.run(
        [name, b"markup"],
        executable=PROGRAMS / "test_observed",
        env=environment(settings),
        check=True,
    )
    for part in "#tree", "#marks":
        page.await_text(part, "<img src=x onerror=")
    page.await_text("#jobs", '<b>"')
    page.click("#marks a")
    page.await_text("#trace", "<img src=x onerror=")
    require(page.evaluate("document.querySelectorAll('img, b').length") == 0, "markup was obeyed")
    check_metrics(URL + "metrics", 'program="<b>\\"')


def check_stuck(page: Browser, settings: dict[str, str]) -> None:
    announce("a job that is stuck")
    with job("own_call", settings):
        page.await_text("#functions", "model::refit", "model::learn")
        page.type("#subject", "\n")
        page.await_text("#trace", "This is a cycle of waits")
        page.photograph(BUILD / "dashboard-stuck.png")


def check_million(page: Browser, settings: dict[str, str]) -> None:
    announce("a million tasks")
    with job("million", settings):
        page.await_text("#functions", "1,000,000/1,000,000")
        page.await_text("#stream-note", "no longer kept")
        page.photograph(BUILD / "dashboard-million.png")
        loads = page.evaluate("performance.getEntriesByType('resource').map(e => e.toJSON())")
        require(all(each["name"].startswith(URL) for each in loads), "it loads from outside")
        largest = max(each["decodedBodySize"] for each in loads if "timeline" not in each["name"])
        require(largest < 2**20, f"a reply has {largest} bytes")
        require(page.evaluate("document.querySelectorAll('*').length") < 1000, "the page is large")


def check_token(page: Browser, folder: Path) -> None:
    announce("a dashboard off loopback")
    with cluster(folder, 'dashboard = "0.0.0.0:7100"') as settings:
        url = expect(URL + "?token=", TROUPE, "dashboard", settings=settings).strip()
        token = url.partition("=")[2]
        for path in "", "metrics", "api/jobs", "page.js", "?token=", f"?token={token[::-1]}":
            require(fetch(URL + path)[0] == 401, f"/{path} needs no token")
        require(fetch(URL + "healthz") == (200, "ok\n"), "the health route needs a token")
        status, _ = fetch(URL + "metrics", {"Authorization": f"Bearer {token}"})
        require(status == 200, "the token is refused")
        log = (folder / "state/nodes/a/node.log").read_bytes()
        require(token.encode() not in log, "it logs the token")
        page.open(url)
        page.await_text("#jobs", "million", "pipeline")
        require(page.evaluate("location.href") == URL, "the token stays in the address bar")
    with cluster(folder, "dashboard = false") as settings:
        require(fetch(URL)[0] == 0, "it listens though it is off")
        expect("serves no dashboard", TROUPE, "dashboard", settings=settings, status=1)


def is_over(request: socket.socket) -> bool:
    """Sends one more header."""
    try:
        request.sendall(b"a: b\r\n")
        request.recv(1)
    except OSError as problem:
        return not isinstance(problem, TimeoutError)
    return True


def check_embedded(page: Browser, folder: Path) -> None:
    announce("an embedded node")
    with job("pipeline", {"TROUPE_DASHBOARD": "on", "TROUPE_CPUS": "4"}) as lines:
        url = next(each for each in lines if "the dashboard is at" in each).split()[-1]
        require("done" in lines, "the job has failed")
        require(fetch(URL + "api/jobs")[0] == 401, "it needs no token")
        page.open(url)
        page.await_text("#nodes", "local", "alive")
        page.await_text("#functions", "60/60")
        page.await_text("#data", "samples")
        check_metrics(URL + "metrics", 'node_up{node="local"} 1')
        require(fetch(URL + "healthz", {"Range": "bytes=0-,0-"}) == (200, "ok\n"), "it has ranges")
        with socket.create_connection(("127.0.0.1", 7100), 0.2) as slow:
            slow.sendall(b"GET / HTTP/1.1\r\n")
            eventually("a request that has no end is cut off", lambda: is_over(slow))
        with cluster(folder) as settings:
            other = expect("http://127.0.0.1:", TROUPE, "dashboard", settings=settings).strip()
            answer = fetch(other.replace("/?", "/api/jobs?"))[0]
            require(not other.startswith(URL) and answer == 200, "the head has found no free port")
        taken = write_config(folder, 'dashboard = "127.0.0.1:7100"')
        expect("the dashboard cannot listen", TROUPE, "up", settings=taken, status=1)
        attempt(TROUPE, "down", settings=taken)
    page.await_text("#trouble", "Not up to date")


def main(folder: Path) -> int:
    run("ip", "link", "set", "lo", "up")
    with chromium(folder) as page:
        with cluster(folder) as settings:
            url = expect(URL + "?token=", TROUPE, "dashboard", settings=settings).strip()
            for path in "", "api/jobs", "api/job", "api/timeline", "api/explain", "api/cluster":
                require(fetch(URL + path)[0] == 401, f"/{path} needs no token on loopback")
            foreign = fetch(URL + "metrics", {"Host": "127.0.0.1.example"})[0]
            require(foreign == 401, "any name is answered")
            unknown = fetch(url.replace("/?", "/api/job?job=1&"))[0]
            require(unknown == 404, "an unknown job is found")
            page.open(url)
            page.await_text("#nodes", "a (head)", "0/1 gpus")
            page.await_text("#jobs", "No job has run yet")
            for check in check_pipeline, check_markup, check_stuck, check_million:
                check(page, settings)
            expect("has drained", TROUPE, "drain", "c", settings=settings)
            page.await_text("#nodes", "dead")
            check_metrics(URL + "metrics", 'node_up{node="c"} 0')
            complaints = page.complaints()
            require(not complaints, f"the console has {complaints}")
        check_token(page, folder)
        check_embedded(page, folder)
    return 0


if __name__ == "__main__":
    sys.exit(isolated(main))
