"""The stencil's efficiency against the size of its tasks: where it crosses 50%, and its plot."""

from collections.abc import Mapping
from itertools import pairwise
from math import log2
from statistics import median

from samples import Samples

Curve = list[tuple[int, float]]

COLOURS = ("#0072b2", "#d55e00", "#cc79a7", "#009e73", "#e69f00")
LEFT, RIGHT, TOP, BOTTOM = 60, 620, 20, 300
LONGEST_MICROSECONDS = 16_384


def curve_of(samples: Samples) -> Curve:
    """Each size in microseconds, with its median efficiency."""
    return sorted(
        (int(name.removeprefix("stencil_")), median(shares))
        for name, shares in samples.items()
        if name.startswith("stencil_")
    )


def smallest_task(samples: Samples) -> Samples:
    """As a rate: the size from which the efficiency stays at 50% or more. Between two sizes it is
    interpolated on a logarithmic scale. If no size is under 50%, it is the smallest that was tried.
    Empty if the largest is."""
    curve = curve_of(samples)
    if not curve or curve[-1][1] < 0.5:
        return {}
    for (larger, above), (smaller, below) in pairwise(reversed(curve)):
        if below < 0.5:
            size = smaller * (larger / smaller) ** ((0.5 - below) / (above - below))
            return {"smallest_task": [1e6 / size]}
    return {"smallest_task": [1e6 / curve[0][0]]}


def x_of(microseconds: float) -> int:
    return round(LEFT + (RIGHT - LEFT) * log2(microseconds) / log2(LONGEST_MICROSECONDS))


def y_of(share: float) -> int:
    return round(BOTTOM - (BOTTOM - TOP) * share)


def label(x: int, y: int, text: str, anchor: str = "middle", colour: str = "#333") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def plot(results: Mapping[str, Samples]) -> str:
    """An SVG image."""
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 350" font-family="sans-serif" '
        'font-size="13">',
        '<rect width="640" height="350" fill="white"/>',
        label((LEFT + RIGHT) // 2, BOTTOM + 40, "Efficiency against the work in one task"),
    ]
    for share in (0, 0.25, 0.5, 0.75, 1):
        shade = "#777" if share == 0.5 else "#ddd"
        parts.append(f'<path d="M{LEFT} {y_of(share)}H{RIGHT}" stroke="{shade}"/>')
        parts.append(label(LEFT - 8, y_of(share) + 4, f"{share:.0%}", "end"))
    for power, text in enumerate(("1 µs", "10 µs", "100 µs", "1 ms", "10 ms")):
        parts.append(f'<path d="M{x_of(10**power)} {TOP}V{BOTTOM}" stroke="#ddd"/>')
        parts.append(label(x_of(10**power), BOTTOM + 18, text))
    curves = {system: curve for system, each in results.items() if (curve := curve_of(each))}
    for place, (system, curve) in enumerate(curves.items()):
        colour = COLOURS[place % len(COLOURS)]
        points = " ".join(f"{x_of(size)},{y_of(share)}" for size, share in curve)
        parts.append(
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts.append(label(RIGHT - 6, BOTTOM - 62 + 17 * place, system, "end", colour))
    return "\n".join([*parts, "</svg>\n"])
