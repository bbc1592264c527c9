"""Measures one case on Ray's C++ and Python APIs, and prints their samples as JSON.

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
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from cases import RAY_CPP, RAY_PYTHON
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


def build_cpp(folder: Path, env: Mapping[str, str]) -> None:
    package = Path(sysconfig.get_path("platlib")) / "ray" / "cpp"
    new_abi = "__cxx11" in run(["nm", "-DC", package / "lib" / "libray_api.so"], env)
    flags = ["-O2", "-std=c++17", "-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={int(new_abi)}"]
    built = folder / "cases.o"
    run(["g++", *flags, f"-I{package}/include", "-c", PEERS / "ray_cases.cpp", "-o", built], env)
    link = [f"-L{package}/lib", "-lray_api", f"-Wl,-rpath,{package}/lib", "-pthread"]
    run(["g++", "-shared", built, "-o", folder / "cases.so", *link], env)
    run(["g++", built, "-o", folder / "cases", *link], env)


def measure(case: str, scratch: Path, env: Mapping[str, str]) -> dict[str, Samples]:
    address = f"{HOST}:{PORT}"
    python = [sys.executable, str(PEERS / "ray_cases.py")]
    if case == "first_result":
        return {RAY_PYTHON: first_results([*python, case], env, 3)}
    if case == "lines":
        with head(env):
            return {RAY_PYTHON: gather([sys.executable, PEERS / "ray_lines.py", address], env)}
    if not (scratch / "cases").exists():
        build_cpp(scratch, env)
    cpp = [f"{scratch}/cases", f"--ray_address={address}", f"--ray_node_ip_address={HOST}"]
    cpp.append(f"--ray_code_search_path={scratch}/cases.so")
    with head(env):
        return {
            RAY_CPP: gather(cpp, {**env, "CASE": case}),
            RAY_PYTHON: gather([*python, case, address], env),
        }


def main(case: str, scratch: Path) -> None:
    use_loopback_alone("Ray")
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        json.dump(measure(case, scratch, quiet_environment(Path(home))), sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
