"""IREE's side of the benchmark: the StableHLO that JAX writes, through IREE's own compiler and Vulkan runtime."""

import time
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import iree.compiler
import iree.runtime as rt
import jax
import numpy as np

from pumice._bench import cases
from pumice._bench.session import Session

FLAGS = ["--iree-hal-target-device=vulkan", "--iree-opt-level=O3"]
# By a word in a device's name. Others get IREE's default, which every Vulkan device runs.
TARGETS = {"NVIDIA": "ampere", "Radeon": "rdna2", "Adreno": "adreno", "Mali": "valhall4"}


def _compile(program: str | bytes, device_name: str) -> bytes:
    targets = [f"--iree-vulkan-target={target}" for word, target in TARGETS.items() if word in device_name]
    try:
        return bytes(iree.compiler.compile_str(program, input_type="stablehlo", extra_args=FLAGS + targets))
    except iree.compiler.CompilerToolError as error:
        causes = [line.partition("error: ")[2] for line in str(error).splitlines() if "error: " in line]
        raise RuntimeError(f"it does not compile: {causes[0][:120] if causes else 'the compiler crashed'}") from error


class IreeRunner:
    """What `Runner` is to JAX's platforms. IREE has no donation, and its calls return once they have ended."""

    def __init__(self, workload: cases.Workload, device: Any, device_name: str) -> None:
        self.workload, self.device = workload, device
        program: str | bytes
        if isinstance(workload.function, bytes):
            program, self.shapes = workload.function, None
        else:
            lowered = (
                jax.jit(workload.function, keep_unused=True).trace(*workload.args).lower(lowering_platforms=("vulkan",))
            )
            program, self.shapes = lowered.as_text(), lowered.out_info
        start = time.perf_counter()
        binary = _compile(program, device_name)
        self.context = rt.SystemContext(config=rt.Config(device=device))
        module = rt.VmModule.copy_buffer(self.context.instance, binary)
        self.context.add_vm_module(module)
        self.compile_seconds: float | None = time.perf_counter() - start
        self.function = self.context.modules[module.name]["main"]
        self.args = [rt.asdevicearray(device, np.asarray(leaf)) for leaf in jax.tree.leaves(workload.args)]
        self.outputs: Sequence[Any] = ()

    def time(self, calls: int) -> float:
        state_size = len(jax.tree.leaves(self.workload.args[0])) if self.workload.has_state else 0
        start = time.perf_counter()
        for _ in range(calls):
            outputs = self.function(*self.args)
            self.outputs = outputs if isinstance(outputs, tuple) else (outputs,)
            self.args[:state_size] = self.outputs[:state_size]
        return (time.perf_counter() - start) / calls

    @property
    def result(self) -> Any:
        if self.shapes is None:
            return [self._download(output, output.dtype) for output in self.outputs]
        shapes, structure = jax.tree.flatten(self.shapes)
        pairs = zip(self.outputs, shapes, strict=True)
        return jax.tree.unflatten(structure, [self._download(output, shape.dtype) for output, shape in pairs])

    def _download(self, array: Any, dtype: Any) -> Any:
        """IREE's own `to_host` asks Vulkan to import memory that is not aligned."""
        source = array._buffer_view.get_buffer()
        staging = self.device.allocator.allocate_buffer(
            rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE,
            rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED,
            source.byte_length(),
        )
        copied = self.device.create_semaphore(0)
        self.device.queue_copy(source, staging, rt.HalFence.create_at(copied, 0), rt.HalFence.create_at(copied, 1))
        rt.HalFence.create_at(copied, 1).wait()
        data = staging.map().asarray([source.byte_length()], np.dtype(np.uint8))
        return data.copy().view(dtype).reshape(array.shape)


class IreeSession(Session):
    def __init__(self, index: int) -> None:
        driver = rt.get_driver("vulkan")
        self.found = driver.query_available_devices()
        self.name = self.found[index]["name"]
        self.device = driver.create_device(self.found[index])

    def describe(self) -> tuple[list[str], str]:
        return [entry["name"] for entry in self.found], f"IREE {metadata.version('iree-base-compiler')}"

    def memory(self, scale: str) -> None:
        return None

    def make_runner(self) -> Any:
        return IreeRunner(self.workload, self.device, self.name)
