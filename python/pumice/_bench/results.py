"""The benchmark's saved results; docs/benchmarks.md describes the format."""

import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pumice import _stored

IREE = "iree"  # A peer that is no platform of JAX's.


@dataclass
class Device:
    name: str  # JAX's platform, and the device's number in it after the first.
    kind: str
    driver: str
    is_pumice: bool


@dataclass
class Timing:
    device: str
    error: str | None = None
    checked_against: str | None = None
    deviation: float | None = None
    compile_seconds: float | None = None
    first_call_seconds: float | None = None
    samples: list[float] = field(default_factory=list)

    @property
    def is_failure(self) -> bool:
        """IREE lacks many operations, which says nothing of this machine or of Pumice."""
        return bool(self.error) and self.device.partition(":")[0] != IREE

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def quartiles(self) -> tuple[float, float]:
        if len(self.samples) == 1:
            return self.median, self.median
        low, _, high = statistics.quantiles(self.samples, method="inclusive")
        return low, high

    @property
    def spread(self) -> float:
        low, high = self.quartiles
        return (high - low) / self.median


@dataclass
class Case:
    name: str
    label: str
    flops: int | None
    timings: list[Timing]

    def median(self, device: str) -> float | None:
        return next((timing.median for timing in self.timings if timing.device == device and not timing.error), None)


@dataclass
class Memory:
    device: str
    error: str | None = None
    peak_bytes: int = 0
    weights_and_cache_bytes: int = 0


@dataclass
class Run:
    """What one command measured on one machine."""

    started: str
    system: str
    cores: int
    jax: str
    scale: str
    devices: list[Device]
    memory: list[Memory] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)

    @property
    def failures(self) -> int:
        timings = [timing for case in self.cases for timing in case.timings]
        return sum(bool(entry.error) for entry in self.memory) + sum(timing.is_failure for timing in timings)

    def speeds(self, device: str, peer: str) -> dict[str, float]:
        """The peer's median over the device's, for each case that both have run."""
        medians = ((case.name, case.median(device), case.median(peer)) for case in self.cases)
        return {name: theirs / ours for name, ours, theirs in medians if ours and theirs}


@dataclass
class Results:
    runs: list[Run]

    def check(self) -> None:
        for run in self.runs:
            for case in run.cases:
                if not all(timing.error or min(timing.samples, default=0) > 0 for timing in case.timings):
                    raise ValueError(f"{case.name} has a timing with neither times nor an error")
            if not all(entry.error or entry.weights_and_cache_bytes for entry in run.memory):
                raise ValueError("a memory figure has neither a size nor an error")

    def workloads(self) -> list[tuple[str, str]]:
        """The name and label of each case. Those of different sizes stay apart."""
        return list(dict.fromkeys((case.name, case.label) for run in self.runs for case in run.cases))

    def columns(self) -> list[tuple[str, Device, dict[tuple[str, str], Case]]]:
        """Each device of each run: a short title, the device, and its run's cases by workload."""
        columns = []
        for number, run in enumerate(self.runs, 1):
            cases = {(case.name, case.label): case for case in run.cases}
            suffix = f" #{number}" if len(self.runs) > 1 else ""
            columns += [(device.name + suffix, device, cases) for device in run.devices]
        return columns

    def save(self, file: Path) -> None:
        _stored.write(file, FORMAT.header | asdict(self))


FORMAT = _stored.Format("pumice-bench", 1, "benchmark result", Results)


def merge(files: list[Path]) -> Results:
    """A run that stands in several files is kept once."""
    runs = [run for file in files for run in FORMAT.parse(FORMAT.read(file), file).runs]
    return Results([run for index, run in enumerate(runs) if run not in runs[:index]])
