"""The benchmark's text. Columns have fixed widths, so that each case is printed as soon as it is measured."""

import itertools
import statistics
from collections.abc import Iterator

from pumice._bench.results import Case, Memory, Results, Run
from pumice._tables import Cell, Row, Table
from pumice._text import duration, figure


def heading(run: Run) -> Iterator[str]:
    yield f"{run.started}, {run.system}, {run.cores} cores, JAX {run.jax}, {run.scale} scale"
    for device in run.devices:
        yield f"  {device.name}: {device.kind} ({device.driver})"


def memory_lines(entries: list[Memory]) -> Iterator[str]:
    for entry in entries:
        if entry.error:
            yield f"Sampling from GPT-2 on {entry.device} FAILED: {entry.error}"
        else:
            peak = f"{entry.peak_bytes / 2**20:.1f} MiB, {entry.peak_bytes / entry.weights_and_cache_bytes:.3f}x"
            yield f"Sampling from GPT-2 on {entry.device} peaks at {peak} the weights and cache."


def _peers(run: Run) -> list[str]:
    return [device.name for device in run.devices if not device.is_pumice]


def _row(name: str, label: str, device: str, numbers: list[str]) -> str:
    return f"{name:<15} {label:<19} {device:<11}{''.join(f' {number:>8}' for number in numbers)}".rstrip()


def header(run: Run) -> str:
    ratios = [f"vs {peer}" for peer in _peers(run)]
    return _row("case", "", "device", ["median", "spread", *ratios, "GFLOP/s", "compile", "1st call"])


def case_lines(run: Run, case: Case) -> Iterator[str]:
    peers = _peers(run)
    for timing in case.timings:
        name, label = (case.name, case.label) if timing is case.timings[0] else ("", "")
        if timing.error:
            yield _row(name, label, timing.device, [f"{'FAILED' if timing.is_failure else 'left out'}: {timing.error}"])
            continue
        theirs = [None if timing.device in peers else case.median(peer) for peer in peers]
        numbers = [duration(timing.median), f"{timing.spread:.0%}"]
        numbers += [f"{figure(median / timing.median)}x" if median else "" for median in theirs]
        numbers.append(figure(case.flops / timing.median / 1e9) if case.flops else "")
        numbers += [duration(time) if time else "" for time in (timing.compile_seconds, timing.first_call_seconds)]
        yield _row(name, label, timing.device, numbers)


def mean_lines(run: Run) -> Iterator[str]:
    for device, peer in itertools.product((each.name for each in run.devices if each.is_pumice), _peers(run)):
        if len(speeds := run.speeds(device, peer)) > 1:
            mean, worst = statistics.geometric_mean(speeds.values()), min(speeds, key=speeds.__getitem__)
            least = f"least in {worst}, {figure(speeds[worst])}x"
            yield f"{device} vs {peer}: {figure(mean)}x in the geometric mean of {len(speeds)} cases; {least}"


def across_runs(results: Results) -> Table:
    """The median of each case on each device of each run."""
    columns = results.columns()
    rows = []
    for workload in results.workloads():
        cells = list(map(Cell, workload))
        for _, device, cases in columns:
            median = cases[workload].median(device.name) if workload in cases else None
            cells.append(Cell(duration(median) if median else "failed" if workload in cases else "", median or 0))
        rows.append(Row(cells))
    return Table("Medians of all runs", ["case", "", *(title for title, _, _ in columns)], rows)
