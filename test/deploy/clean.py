"""Uses the Debian package, FetchContent and `./run demo`, each in a bare Debian container."""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from images import base_image, require_docker
from steps import SOURCES, announce, expect

INSTALL = "apt-get update -qq; apt-get install -y -qq --no-install-recommends"
BUILD = "cmake -S /given/{} -B /build; cmake --build /build -j $(nproc); /build/hello"
SCRIPTS = {
    "the package": f"""{INSTALL} /given/troupe.deb cmake make
        {BUILD.format("installed")}
        {INSTALL} systemd
        systemd-analyze verify troupe@a.service 2>&1 | (! grep .)
        id troupe
        troupe init --config /tmp/cluster.toml; troupe up --config /tmp/cluster.toml
        TROUPE_CLUSTER=/tmp/cluster.toml /build/hello""",
    "FetchContent": f"""/given/troupe/run prepare; {INSTALL} git make
        git config --global safe.directory '*'
        {BUILD.format("fetched")}""",
    "./run demo": "cp -r /given/troupe /troupe; /troupe/run demo; /troupe/build/bin/hello",
}


def block(page: str, language: str, holding: str) -> str:
    blocks = re.findall(f"```{language}\n([^`]*)```", (SOURCES / page).read_text())
    return str(next(each for each in blocks if holding in each))


def lay_out(given: Path, package: Path) -> None:
    shutil.copy(package, given / "troupe.deb")
    expect("", "git", "clone", "--quiet", SOURCES, given / "troupe")
    expect("", "git", "-C", given / "troupe", "checkout", "--quiet", "-B", "main")
    fetching = re.sub(
        r"GIT_REPOSITORY \S+",
        "GIT_REPOSITORY file:///given/troupe",
        block("docs/installing.md", "cmake", "FetchContent"),
    )
    for name, project in (
        ("installed", block("README.md", "cmake", "find_package")),
        ("fetched", fetching),
    ):
        (given / name).mkdir()
        (given / name / "CMakeLists.txt").write_text(project)
        (given / name / "hello.cpp").write_text(block("README.md", "cpp", "main"))


def main() -> None:
    require_docker()
    with base_image() as base, tempfile.TemporaryDirectory() as given:
        lay_out(Path(given), Path(sys.argv[1]))
        for name, script in SCRIPTS.items():
            announce(name)
            # apt reaches its mirror as it does from this machine.
            words = [
                "docker",
                "run",
                "--rm",
                "--init",
                "--network=host",
                f"--volume={given}:/given:ro",
                "--env=DEBIAN_FRONTEND=noninteractive",
                base,
            ]
            expect("338350\nsucceeded\n", *words, "bash", "-ec", script + "\necho succeeded")
    announce("all three work")


if __name__ == "__main__":
    main()
