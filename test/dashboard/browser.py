"""Chromium, driven by the WebDriver protocol."""

import base64
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from checkers import Violation, require
from steps import eventually, fetch

DRIVER = "http://127.0.0.1:9515"


class Browser:
    def __init__(self, profile: Path) -> None:
        flags = ["--headless", "--no-sandbox", "--no-proxy-server", "--window-size=1280,1385"]
        wishes = {
            "goog:chromeOptions": {"args": [*flags, f"--user-data-dir={profile}"]},
            "goog:loggingPrefs": {"browser": "ALL"},
        }
        self.url = f"{DRIVER}/session"
        self.url += "/" + self.order("", {"capabilities": {"alwaysMatch": wishes}})["sessionId"]

    def order(self, path: str, details: object = None) -> Any:  # noqa: ANN401
        body = None if details is None else json.dumps(details).encode()
        status, text = fetch(self.url + path, body=body)
        require(status == 200, f"the browser refused {path}: {text}")
        return json.loads(text)["value"]

    def open(self, url: str) -> None:
        self.order("/url", {"url": "about:blank"})
        self.order("/url", {"url": url})

    def evaluate(self, expression: str, *arguments: str) -> Any:  # noqa: ANN401
        return self.order("/execute/sync", {"script": f"return {expression}", "args": arguments})

    def text(self, selector: str) -> str:
        return str(self.evaluate("document.querySelector(arguments[0])?.innerText", selector))

    def await_text(self, selector: str, *parts: str) -> None:
        try:
            eventually(
                f"{selector} has {parts}", lambda: all(p in self.text(selector) for p in parts)
            )
        except Violation:
            print(self.text("body"), self.complaints())
            raise

    def act(self, selector: str, action: str, details: object) -> None:
        found = self.order("/element", {"using": "css selector", "value": selector})
        self.order(f"/element/{next(iter(found.values()))}/{action}", details)

    def click(self, selector: str) -> None:
        self.act(selector, "click", {})

    def type(self, selector: str, text: str) -> None:
        self.act(selector, "clear", {})
        self.act(selector, "value", {"text": text})

    def complaints(self) -> list[str]:
        """What the page's console has had since the last call."""
        lines = (each["message"] for each in self.order("/se/log", {"type": "browser"}))
        # The browser starts on a page of its own.
        return [each for each in lines if not each.startswith("chrome://")]

    def photograph(self, file: Path) -> None:
        file.write_bytes(base64.b64decode(self.order("/screenshot")))


@contextmanager
def chromium(folder: Path) -> Iterator[Browser]:
    """Call it within namespaces of its own, with which the browser's processes end."""
    with subprocess.Popen(["chromedriver", "--port=9515"], stdout=subprocess.DEVNULL) as driver:
        try:
            eventually("chromedriver listens", lambda: fetch(f"{DRIVER}/status")[0] == 200)
            yield Browser(folder / "profile")
        finally:
            driver.kill()
