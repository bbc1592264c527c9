"""Measures Open MPI's barrier, and prints its samples as JSON. bench.py starts it in a network
namespace that has loopback alone."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from samples import gather, run, use_loopback_alone

SOURCE = Path(__file__).resolve().parent / "peers" / "mpi_barrier.c"
# Over TCP, and yielding when idle, as there are more ranks than cores.
SETTINGS = {
    "pml": "ob1",
    "btl": "tcp,self",
    "btl_tcp_if_include": "lo",
    "oob_tcp_if_include": "lo",
    "mpi_yield_when_idle": "1",
    "plm": "isolated",
}


def main() -> None:
    use_loopback_alone("Open MPI")
    if not (shutil.which("mpicc") and shutil.which("mpirun")):
        sys.exit("it is not installed")
    env = {**os.environ, **{f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()}}
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "barrier"
        run(["mpicc", "-O2", SOURCE, "-o", program], env)
        launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "16"]
        json.dump(gather([*launch, program], env), sys.stdout)


if __name__ == "__main__":
    main()
