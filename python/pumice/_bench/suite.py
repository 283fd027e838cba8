"""Finds the devices, and checks and times each case on all of them in turn."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pumice._bench.cases import UserProgram
from pumice._bench.results import IREE, Case, Device, Memory, Timing
from pumice._bench.worker import Worker, WorkerError
from pumice._platforms import PLATFORMS

SAMPLE_SECONDS = 0.05  # A sample is the mean of as many calls as fill this time.
OWN_PLATFORMS = [platform.name for platform in PLATFORMS]
ALL_PLATFORMS = [*OWN_PLATFORMS, "cuda", "rocm", IREE, "cpu"]


class Trial:
    """One case on several devices. A device leaves it at its first failure, which its timing keeps."""

    def __init__(self, workers: list[Worker]) -> None:
        self.timings = {worker: Timing(worker.name) for worker in workers}

    @property
    def workers(self) -> list[Worker]:
        return [worker for worker, timing in self.timings.items() if not timing.error]

    def each(self) -> Iterator[tuple[Worker, Timing]]:
        return ((worker, self.timings[worker]) for worker in self.workers)

    @contextlib.contextmanager
    def attempt(self, worker: Worker) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            self.timings[worker].error, self.timings[worker].samples = str(error), []

    def at_once(self, workers: list[Worker], method: str, *args: Any) -> dict[Worker, Any]:
        """For steps that are not timed."""
        answers = {}
        for worker in workers:
            worker.send(method, *args)
        for worker in workers:
            with self.attempt(worker):
                answers[worker] = worker.receive()
        return answers


class Suite:
    def __init__(self, scale: str, samples: int, timeout: float, scratch: Path, show: Callable[[str], None]) -> None:
        self.scale, self.samples, self.timeout, self.scratch, self.show = scale, samples, timeout, scratch, show
        self.workers: list[Worker] = []
        self.cpu = Worker("cpu", 0, scratch, timeout)  # Even where it is not timed, it is the last resort for checks.

    def close(self) -> None:
        for worker in (*self.workers, self.cpu):
            worker.stop()

    def open(self, platforms: list[str]) -> tuple[list[Device], dict[str, str]]:
        """Returns one device of each kind on each platform, and why the other platforms cannot be used."""
        self.show("looking for devices")
        self.workers = [
            self.cpu if name == "cpu" else Worker(name, 0, self.scratch, self.timeout) for name in platforms
        ]
        trial = Trial(self.workers)
        found = trial.at_once(trial.workers, "describe")
        self.workers, devices = [], []
        for first, (kinds, driver) in found.items():
            for kind in dict.fromkeys(kinds):
                index = kinds.index(kind)
                worker = Worker(first.platform, index, self.scratch, self.timeout) if index else first
                self.workers.append(worker)
                devices.append(Device(worker.name, kind, driver, worker.platform in OWN_PLATFORMS))
        return devices, {timing.device: timing.error for timing in trial.timings.values() if timing.error}

    def memory(self) -> list[Memory]:
        self.show("sampling from GPT-2")
        trial = Trial(self.workers)
        sizes = trial.at_once(trial.workers, "memory", self.scale)
        failed = [Memory(timing.device, timing.error) for timing in trial.timings.values() if timing.error]
        return [Memory(worker.name, None, *size) for worker, size in sizes.items() if size] + failed

    def measure(self, case: str | UserProgram) -> Case:
        trial = Trial(self.workers)
        self.show("making data")
        label, flops = next(iter(trial.at_once(trial.workers, "load", case, self.scale).values()), ("", None))
        for worker, timing in trial.each():
            self.show(f"compiling for {worker.name}")
            with trial.attempt(worker):
                timing.compile_seconds, timing.first_call_seconds = worker.call("prepare")
        self.show("checking")
        self._check(trial, case)
        self._time(trial)
        trial.at_once(trial.workers, "unload")
        return Case(case if isinstance(case, str) else case.name, label, flops, list(trial.timings.values()))

    def _check(self, trial: Trial, case: str | UserProgram) -> None:
        if not trial.workers:
            return
        file = self.scratch / "result"
        try:
            reference = self._save_reference(trial, case, file)
        except WorkerError as error:
            for _, timing in trial.each():
                timing.error = f"there is no result of XLA's to check against: {error}"
            return
        others = [worker for worker in trial.workers if worker is not reference]
        for worker, deviation in trial.at_once(others, "check_result", file, reference.name).items():
            trial.timings[worker].checked_against, trial.timings[worker].deviation = reference.name, deviation

    def _save_reference(self, trial: Trial, case: str | UserProgram, file: Path) -> Worker:
        """The CPU comes first, since it does not round factors to tf32."""
        peers = [worker for worker in trial.workers if worker.platform not in (*OWN_PLATFORMS, IREE)]
        for peer in sorted(peers, key=lambda worker: worker is not self.cpu):
            if trial.at_once([peer], "save_result", file):
                return peer
        if self.cpu in self.workers:
            raise WorkerError("cpu failed")
        for request in (("load", case, self.scale), ("prepare",), ("save_result", file), ("unload",)):
            self.cpu.call(*request)
        return self.cpu

    def _time(self, trial: Trial) -> None:
        """The devices take turns, so that a change in the machine's load reaches them all."""
        calls = {}
        for worker in trial.workers:
            with trial.attempt(worker):
                calls[worker] = math.ceil(SAMPLE_SECONDS / worker.call("sample", 1))
                if calls[worker] > 1:  # That call found the device idle, and may have been slow.
                    calls[worker] = math.ceil(SAMPLE_SECONDS / worker.call("sample", min(calls[worker], 8)))
        for number in range(1, self.samples + 1):
            self.show(f"sample {number} of {self.samples}")
            for worker, timing in trial.each():
                with trial.attempt(worker):
                    timing.samples.append(worker.call("sample", calls[worker]))
