"""Measures Ray's C++ and Python APIs, and prints their samples as JSON.

Ray contacts outside addresses by default, so this refuses to run anywhere but in a network
namespace that has loopback alone. bench.py starts it in one, with the Python that has Ray.
"""

import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from samples import Samples, first_results, gather, run, use_loopback_alone

PEERS = Path(__file__).resolve().parent / "peers"
HOST = "127.0.0.1"
PORT = 6379


def quiet_environment(home: Path) -> dict[str, str]:
    # Without this file Ray asks cloud metadata addresses who hosts it.
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {
        **os.environ,
        "HOME": str(home),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        # Nothing outside the namespace can connect, and checking tokens would only slow Ray.
        "RAY_AUTH_MODE": "disabled",
    }


@contextmanager
def head(env: Mapping[str, str]) -> Iterator[None]:
    """Runs Ray's head, and stops it by its process id: `ray stop` would kill by name."""
    log = Path(env["HOME"]) / "head.log"
    command = ["ray", "start", "--head", "--block", f"--port={PORT}", f"--node-ip-address={HOST}"]
    command += ["--include-dashboard=false", "--disable-usage-stats"]
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, env={**env, "PYTHONUNBUFFERED": "1"}, stdout=output, stderr=output
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while "Ray runtime started" not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"its head did not start: {log.read_text().strip()[-300:]}")
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


def measure_cpp(env: Mapping[str, str]) -> Samples:
    home = Path(env["HOME"])
    package = Path(sysconfig.get_path("platlib")) / "ray" / "cpp"
    new_abi = "__cxx11" in run(["nm", "-DC", package / "lib" / "libray_api.so"], env)
    flags = ["-O2", "-std=c++17", "-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={int(new_abi)}"]
    built = home / "cases.o"
    run(["g++", *flags, f"-I{package}/include", "-c", PEERS / "ray_cases.cpp", "-o", built], env)
    link = [f"-L{package}/lib", "-lray_api", f"-Wl,-rpath,{package}/lib", "-pthread"]
    run(["g++", built, "-o", home / "cases", *link], env)
    run(["g++", "-shared", built, "-o", home / "cases.so", *link], env)
    with head(env):
        options = [f"--ray_address={HOST}:{PORT}", f"--ray_node_ip_address={HOST}"]
        return gather([home / "cases", *options, f"--ray_code_search_path={home}/cases.so"], env)


def measure_python(env: Mapping[str, str]) -> Samples:
    cases = [sys.executable, str(PEERS / "ray_cases.py")]
    with head(env):
        samples = gather([*cases, f"{HOST}:{PORT}"], env)
    with head(env):
        samples |= gather([sys.executable, PEERS / "ray_lines.py", f"{HOST}:{PORT}"], env)
    return samples | first_results([*cases, "first_result"], env, 3)


def attempt(measure: Callable[[Mapping[str, str]], Samples]) -> Samples | str:
    """Gives the samples, or why there are none."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        try:
            return measure(quiet_environment(Path(home)))
        except (OSError, RuntimeError, subprocess.TimeoutExpired) as problem:
            return str(problem)


def main() -> None:
    use_loopback_alone("Ray")
    json.dump({"Ray C++": attempt(measure_cpp), "Ray Python": attempt(measure_python)}, sys.stdout)


if __name__ == "__main__":
    main()
