"""Times start-up, the smallest operations and a large compile, on the default device and on XLA:CPU in turn."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from pumice import _extension
from pumice._bench import cases

START_UP = """
import time, jax, numpy as np
start = time.perf_counter()
x = jax.device_put(np.ones(8, np.float32)).block_until_ready()
opened = time.perf_counter()
np.asarray(x + x)
print(opened - start, time.perf_counter() - start)
"""


def start_up_seconds(platform: str) -> list[float]:
    environment = os.environ | {"JAX_PLATFORMS": platform}
    return list(map(float, subprocess.check_output([sys.executable, "-c", START_UP], env=environment).split()))


def operation_seconds(device: Any) -> list[float]:
    host = np.ones(8, np.float32)
    x = jax.device_put(host, device)

    def mean_seconds(operation: Callable[[], Any], calls: int = 200) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            operation()
        return (time.perf_counter() - start) / calls

    return [
        mean_seconds(lambda: jax.device_put(host, device).block_until_ready()),
        mean_seconds(lambda: (x + x).block_until_ready()),
        mean_seconds(lambda: np.asarray(x + x)),
    ]


def compile_seconds() -> tuple[float, float]:
    """GPT-2's training step: from text to SPIR-V on one thread with no cache, and on XLA:CPU."""
    workload = cases.gpt2_train(cases.SCALES["default"])
    assert callable(workload.function)
    with jax.default_device(jax.devices("cpu")[0]):
        lowered = jax.jit(workload.function, donate_argnums=0).lower(*workload.args)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "step.mlir"
        file.write_text(lowered.as_text())
        start = time.perf_counter()
        _extension.write_kernels(file, "vulkan", Path(folder))
        middle = time.perf_counter()
        lowered.compile()
        return middle - start, time.perf_counter() - middle


def main() -> None:
    devices = [jax.devices()[0], jax.devices("cpu")[0]]
    samples = [[start_up_seconds(device.platform) + operation_seconds(device) for device in devices] for _ in range(7)]
    names = ["open the device", "and a first result", "upload 8 floats", "add them", "add and download"]
    for row, name in enumerate(names):
        ours, theirs = (statistics.median(sample[side][row] for sample in samples) * 1e6 for side in range(2))
        print(f"{name:<20} {ours:>9,.0f} us; XLA:CPU {theirs:>9,.0f} us: {theirs / ours:.2f}x")
    ours, theirs = compile_seconds()
    print(f"compile GPT-2's step {ours:>9.2f} s;  XLA:CPU {theirs:>9.2f} s:  {theirs / ours:.2f}x")


if __name__ == "__main__":
    main()
