"""Measures one case of calls between two Erlang nodes, and prints its samples as JSON. bench.py
starts it in a network namespace that has loopback alone."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import ERLANG
from samples import gather, run, use_loopback_alone

SOURCE = Path(__file__).resolve().parent / "peers" / "erlang_cases.erl"


def main(case: str) -> None:
    use_loopback_alone("Erlang")
    if not all(map(shutil.which, ("erl", "erlc", "epmd"))):
        sys.exit("it is not installed")
    # Erlang would start its port mapper as a daemon, and leave it running.
    with tempfile.TemporaryDirectory() as home, subprocess.Popen(["epmd"]) as mapper:
        try:
            env = {**os.environ, "HOME": home, "ERL_FLAGS": "-start_epmd false"}
            run(["erlc", "-o", home, SOURCE], env)
            while mapper.poll() is None and not answers():
                time.sleep(0.05)
            node = ["erl", "-noshell", "-name", "client@127.0.0.1", "-pa", home]
            env["ERL_CRASH_DUMP_SECONDS"] = "0"
            samples = gather([*node, "-s", "erlang_cases", "main", case], env)
            json.dump({ERLANG: samples}, sys.stdout)
        finally:
            mapper.terminate()


def answers() -> bool:
    return subprocess.run(["epmd", "-names"], capture_output=True, check=False).returncode == 0


if __name__ == "__main__":
    main(sys.argv[1])
