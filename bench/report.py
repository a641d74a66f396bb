"""Sampling in turns, and the rows of the table."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

HEADER = "| Work | Cordon | Peer | Ratio | Goal | Others |\n|---|---|---|---|---|---|"


@dataclass
class Figure:
    name: str
    samples: list[float]
    unit: str = "ms"

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        digits = 0 if self.median >= 100 else 1 if self.median >= 1 else 2
        if len(self.samples) < 3:
            return f"{self.median:,.{digits}f} {self.unit}"
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return f"{self.median:,.{digits}f} ±{(high - low) / 2:.{digits}f} {self.unit}"


def in_turns(samplers: Mapping[str, Callable[[], float]], rounds: int) -> list[Figure]:
    """One sample each in every round, after one to warm up, so that all meet the same noise."""
    figures = [Figure(name, []) for name in samplers]
    for turn in range(rounds + 1):
        for figure, sampler in zip(figures, samplers.values(), strict=True):
            sample = sampler()
            figure.samples += [sample] if turn > 0 else []
    return figures


def verdict(value: float, goal: float | None, unit: str = "") -> str:
    return "" if goal is None else f"{goal:g}{unit}: {'met' if value <= goal else '**missed**'}"


def compare(work: str, figures: list[Figure], goal: float | None = None) -> None:
    """FIGURES are Cordon's, its peer's, and those of any others."""
    ours, peer, *others = figures
    ratio = ours.median / peer.median
    more = "; ".join(f"{other.name} {other.median / peer.median:.2f}" for other in others)
    cells = [work, str(ours), f"{peer.name}: {peer}", f"{ratio:.2f}", verdict(ratio, goal), more]
    print(f"| {' | '.join(cells)} |", flush=True)


def state(work: str, figure: Figure, goal: float | None = None, more: str = "") -> None:
    cells = [work, str(figure), "", "", verdict(figure.median, goal, f" {figure.unit}"), more]
    print(f"| {' | '.join(cells)} |", flush=True)


def gain(work: str, figures: list[Figure], goal: float) -> None:
    """States by how much the first figure exceeds the second, round by round."""
    more, less = figures
    gains = [one - other for one, other in zip(more.samples, less.samples, strict=True)]
    state(work, Figure(work, gains), goal, f"{more.name}: {more}; {less.name}: {less}")
