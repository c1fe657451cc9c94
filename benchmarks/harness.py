"""Times masame beside its peers, and prints the ratios."""

import gc
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

# A peer's idle threads keep spinning for a moment, and would take a core from the next runner.
SETTLE_SECONDS = 0.25


@dataclass(frozen=True)
class Timing:
    """The median seconds per call, and what the last call returned."""

    seconds: float
    result: Any


def race(
    job: str,
    runners: Mapping[str, Callable[[], Any]],
    rounds: int = 5,
    calls: int = 1,
    budget: float = 15.0,
) -> dict[str, Timing]:
    """Time each runner in turn, round after round, so that drift touches all alike.

    A round times `calls` calls. A runner that has used `budget` seconds sits out the rest.
    """
    times: dict[str, list[float]] = {name: [] for name in runners}
    results = {}
    for number in range(rounds):
        for name, run in runners.items():
            if sum(times[name]) * calls > budget:
                continue
            progress(f"{job}: {name}, round {number + 1} of {rounds}")
            gc.collect()
            time.sleep(SETTLE_SECONDS)
            start = time.perf_counter()
            for _ in range(calls):
                results[name] = run()
            times[name].append((time.perf_counter() - start) / calls)
    return {name: Timing(statistics.median(times[name]), results[name]) for name in runners}


def progress(message: str) -> None:
    """Say what is running on standard error: in place on a terminal, a line each elsewhere."""
    end = "\x1b[K\r" if sys.stderr.isatty() else "\n"
    print(message, end=end, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, as the docs hold it."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    if sys.stderr.isatty():
        progress("")
    print(f"\n## {title}\n")
    for row in cells:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)
