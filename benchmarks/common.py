"""What the benchmarks share: the clock, the public data, and tables as the docs hold them."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
LABELLED = REAL_DATA.parent / "labelled"


def timed[Outcome](work: Callable[[], Outcome], repeats: int = 1) -> tuple[float, Outcome]:
    """The least wall-clock seconds of `repeats` runs, and the last outcome."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), outcome


def measure(*command):
    """Seconds, and the peak memory of the process and its children, shared pages counted once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        except psutil.Error:  # one ended as it was being measured
            pass
        time.sleep(0.05 if time.perf_counter() - start < 20 else 0.5)
    assert process.returncode == 0, command
    return f"{time.perf_counter() - start:.1f}", f"{peak / 1e9:.2f}"


def has_real_data() -> bool:
    if not REAL_DATA.is_dir():
        print("Skipped: the public data sets are not beside this checkout.\n")
    return REAL_DATA.is_dir()


def print_table(title: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
