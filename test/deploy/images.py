"""Docker images for tests. They need no registry, as the base is made from Debian's packages."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from shutil import which

from checkers import require
from namespaces import SKIPPED
from steps import announce, attempt


def require_docker() -> None:
    if not which("docker") or attempt("docker", "info")[0] != 0:
        print("skipped: there is no Docker engine")
        sys.exit(SKIPPED)


@contextmanager
def base_image() -> Iterator[str]:
    """Debian 12, with nothing but apt."""
    name = f"troupe-test-base-{os.getpid()}"
    announce("making a base image")
    words = ["mmdebstrap", "--quiet", "--variant=apt"]
    # This machine's apt may need its settings to reach a mirror.
    settings = attempt("apt-config", "dump", "--no-empty", "Acquire")[1].splitlines()
    words += [f"--aptopt={each}" for each in settings if "::Check-" in each or "::Proxy" in each]
    with subprocess.Popen([*words, "bookworm", "-"], stdout=subprocess.PIPE) as maker:
        subprocess.run(
            ["docker", "import", "-", name],
            stdin=maker.stdout,
            stdout=subprocess.DEVNULL,
            check=True,
        )
    try:
        require(maker.returncode == 0, "mmdebstrap failed")
        yield name
    finally:
        attempt("docker", "image", "rm", "--force", name)
