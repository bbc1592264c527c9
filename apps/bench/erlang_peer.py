"""Measures one case on one Erlang node or two, and prints its samples as JSON. bench.py
starts it in a network namespace that has loopback alone."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import ERLANG, ERLANG_ALONE
from samples import gather, run, use_loopback_alone

SOURCES = sorted((Path(__file__).resolve().parent / "peers").glob("*.erl"))
ON_ONE_NODE = ("ring", "skynet", "savina")


def main(case: str) -> None:
    use_loopback_alone("Erlang")
    if not all(map(shutil.which, ("erl", "erlc", "epmd"))):
        sys.exit("it is not installed")
    # Erlang would start its port mapper as a daemon, and leave it running.
    with tempfile.TemporaryDirectory() as home, subprocess.Popen(["epmd"]) as mapper:
        try:
            env = {**os.environ, "HOME": home, "ERL_FLAGS": "-start_epmd false"}
            run(["erlc", "-o", home, *SOURCES], env)
            while mapper.poll() is None and not answers():
                time.sleep(0.05)
            env["ERL_CRASH_DUMP_SECONDS"] = "0"
            if case in ON_ONE_NODE:
                system, start = ERLANG_ALONE, ["+P", "2000000", "-s", "erlang_talk"]
            else:
                system, start = ERLANG, ["-name", "client@127.0.0.1", "-s", "erlang_cases"]
            command = ["erl", "-noshell", "-pa", home, *start, "main", case, "-s", "erlang", "halt"]
            json.dump({system: gather(command, env)}, sys.stdout)
        finally:
            mapper.terminate()


def answers() -> bool:
    return subprocess.run(["epmd", "-names"], capture_output=True, check=False).returncode == 0


if __name__ == "__main__":
    main(sys.argv[1])
