"""One device's side of the benchmark. It runs in that device's own process; see worker.py."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.backend import get_compile_options

from pumice._bench import cases


class WrongResultError(Exception):
    pass


class Runner:
    """A workload that is compiled for one device, with its arguments on that device."""

    def __init__(self, workload: cases.Workload, device: Any) -> None:
        self.workload, self.device = workload, device
        self.args = list(self._upload(workload.args))
        self.result: Any = None
        self.compile_seconds: float | None = None
        function = workload.function
        if isinstance(function, bytes):
            options = get_compile_options(1, 1)
            executable = self._compile(lambda: device.client.compile_and_load(function, [device], options))
            self.function: Callable[..., Any] = lambda *args: executable.execute(args)
        elif workload.eager:
            self.function = function
        else:
            lowered = jax.jit(function, donate_argnums=(0,) if workload.has_state else ()).lower(*self.args)
            self.function = self._compile(lowered.compile)

    def time(self, calls: int) -> float:
        """The mean seconds from a call until its result is ready."""
        total = 0.0
        for _ in range(calls):
            start = time.perf_counter()
            self.result = jax.block_until_ready(self.function(*self.args))
            total += time.perf_counter() - start
            self._replace_donated()
        return total / calls

    def _compile(self, compile_: Callable[[], Any]) -> Any:
        start = time.perf_counter()
        compiled = compile_()
        self.compile_seconds = time.perf_counter() - start
        return compiled

    def _upload(self, values: Any) -> Any:
        with jax.enable_x64(isinstance(self.workload.function, bytes)):  # A user's program may take 64-bit arrays.
            return jax.block_until_ready(jax.device_put(values, self.device, may_alias=False))

    def _replace_donated(self) -> None:
        if self.workload.has_state:
            self.args[0] = self.result[0]
        elif isinstance(self.workload.function, bytes):
            pairs = zip(self.args, self.workload.args, strict=True)
            self.args = [self._upload(values) if arg.is_deleted() else arg for arg, values in pairs]


def deviation(got: Any, want: Any) -> float:
    """The largest difference, as a share of the largest finite magnitude. Only floats may differ by a finite one."""
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return np.inf
    if not jnp.issubdtype(want.dtype, jnp.inexact):
        return 0 if np.array_equal(got, want) else np.inf
    if want.dtype.itemsize < 4:
        got, want = got.astype(np.float32), want.astype(np.float32)
    if not (finite := np.isfinite(want)).all():
        if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
            return np.inf
        got, want = got[finite], want[finite]
    with np.errstate(all="ignore"):
        error = np.abs(got - want).max(initial=0)
        return float(np.nan_to_num(error / np.abs(want).max(), nan=np.inf, posinf=np.inf)) if error else 0


class Session:
    """Each method is one request of the process that leads the benchmark."""

    def __init__(self, index: int) -> None:
        self.device = jax.devices()[index]

    def describe(self) -> tuple[list[str], str]:
        """The kind of each device of the platform, and the driver."""
        driver = " ".join(self.device.client.platform_version.split()).removeprefix("PJRT C API ")
        return [device.device_kind for device in jax.devices()], driver

    def memory(self, scale: str) -> tuple[int, int] | None:
        return cases.sampling_memory(cases.SCALES[scale], self.device) if self.device.memory_stats() else None

    def load(self, case: str | cases.UserProgram, scale: str) -> tuple[str, int | None]:
        self.workload = cases.CASES[case](cases.SCALES[scale]) if isinstance(case, str) else case.workload()
        return self.workload.label, self.workload.flops

    def make_runner(self) -> Any:
        return Runner(self.workload, self.device)

    def prepare(self) -> tuple[float | None, float]:
        """The seconds of compiling, and of the first call, in which drivers finish compiling."""
        self.runner = self.make_runner()
        return self.runner.compile_seconds, self.runner.time(1)

    def save_result(self, file: Path) -> None:
        with file.open("wb") as stream:
            for leaf in jax.tree.leaves(self.runner.result):
                pickle.dump(np.asarray(leaf), stream, pickle.HIGHEST_PROTOCOL)

    def check_result(self, file: Path, reference: str) -> float:
        """The largest deviation from the result that another device saved."""
        worst = 0.0
        with file.open("rb") as stream:
            for path, leaf in jax.tree.leaves_with_path(self.runner.result):
                worst = max(worst, deviation(np.asarray(leaf), pickle.load(stream)))
                if worst > self.workload.tolerance:
                    amount = f" by {worst:.2g} of its largest value, and {self.workload.tolerance:g} is allowed"
                    name = f"result{jax.tree_util.keystr(path)}"
                    raise WrongResultError(f"{name} differs from {reference}'s{amount if worst < np.inf else ''}")
        return worst

    def sample(self, calls: int) -> float:
        if calls > 1:
            self.runner.time(1)  # Another process had the device until now.
        return float(self.runner.time(calls))

    def unload(self) -> None:
        del self.runner, self.workload
