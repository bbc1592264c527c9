"""What the tests of deployment share."""

import os
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path

from checkers import require

SOURCES = Path(__file__).resolve().parents[2]
PATIENCE = 120


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    own = {name: text for name, text in os.environ.items() if not name.startswith("TROUPE_")}
    return own | dict(extra)


def attempt(*words: str | Path, settings: Mapping[str, str] | None = None) -> tuple[int, str]:
    """Gives its status, and all that it printed."""
    done = subprocess.run(
        words,
        env=environment(settings or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return done.returncode, done.stdout


def expect(
    part: str, *words: str | Path, settings: Mapping[str, str] | None = None, status: int = 0
) -> str:
    actual, text = attempt(*words, settings=settings)
    require(
        actual == status and part in text,
        f"{words} ended with {actual}; wanted {status} and {part!r} in:\n{text[-5000:]}",
    )
    return text


def eventually(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        require(time.monotonic() < deadline, f"after {PATIENCE} s, still not so: {what}")
        time.sleep(0.05)


def announce(text: str) -> None:
    print(time.strftime("%H:%M:%S"), text, flush=True)


def fetch(
    url: str, headers: Mapping[str, str] | None = None, body: bytes | None = None
) -> tuple[int, str]:
    """Gives the status, which is 0 if nothing listens, and the text."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(
            urllib.request.Request(url, body, dict(headers or {})), None, PATIENCE
        ) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as refusal:
        return refusal.code, refusal.read().decode()
    except OSError as problem:
        return 0, str(problem)
