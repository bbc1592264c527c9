"""Compiles every C++ sample of the manual, and checks its links."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCES = HERE.parents[1]
PAGES = [SOURCES / "README.md", SOURCES / "CHANGELOG.md", *sorted(SOURCES.glob("docs/*.md"))]
SAMPLE = re.compile(r"^```cpp\n(.*?)^```", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(r"(#include|struct|class|template)\b|(?!for|while|if)[\w:<>]+ \w+\(.*\) \{")


def as_code(sample: str, page: Path, first_line: int) -> str:
    """A short sample's definitions go into a namespace, and its statements into a function."""
    parts: tuple[list[str], list[str]] = ([], [])
    depth, defines = 0, False
    for number, line in enumerate(sample.splitlines(), first_line):
        defines = bool(DEFINITION.match(line)) if depth == 0 else defines
        depth += line.count("{") - line.count("}")
        parts[0 if defines else 1].append(f'#line {number} "{page}"\n{line}\n')
    name = re.sub(r"\W", "_", f"{page.stem}_{first_line}")
    return f"namespace {name} {{\n{''.join(parts[0])}void run() {{\n{''.join(parts[1])}}}\n}}\n"


def programs() -> Iterator[str]:
    short = '#include "given.hpp"\n'
    for page in PAGES:
        text = page.read_text()
        for found in SAMPLE.finditer(text):
            line = text.count("\n", 0, found.start(1)) + 1
            if "int main(" in found[1]:
                yield f'#line {line} "{page}"\n{found[1]}'
            else:
                short += as_code(found[1], page, line)
    yield short


def broken_links() -> Iterator[str]:
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            headings = (
                re.findall(r"(?m)^#+ (.*)", target.read_text())
                if anchor and target.exists()
                else []
            )
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                yield f"{page.name}: {link} leads nowhere"


def main() -> None:
    flags = ["-std=c++20", "-fsyntax-only", f"-I{SOURCES}/libruntime/include", f"-I{HERE}"]
    problems = list(broken_links())
    for source in programs():
        if subprocess.run([sys.argv[1], *flags, "-xc++", "-"], input=source, text=True).returncode:
            problems.append("a sample does not compile")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
