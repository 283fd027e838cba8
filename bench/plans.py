"""Sets the plans of the benchmark's cases, for GPUs that need not be here, beside those of XLA:CPU."""

import argparse
import collections
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import jax

from pumice import _extension
from pumice._bench import cases

SPARE_BYTES = 4 << 20
# What XLA:CPU runs as a kernel or as a call of a library. Copies are left out on both sides.
KERNEL = re.compile(r" (fusion|custom-call|dot|convolution|sort|scatter|reduce|reduce-window|fft)\(")


def xla_kernels(text: str) -> int:
    """Counts in the computations that are run, and not in those of fusions and combiners."""
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) \(.*?\{\n(.*?)^\}", text, re.MULTILINE | re.DOTALL))
    inner = set(re.findall(r" fusion\(.*calls=%([\w.-]+)", text))
    inner |= {
        name for line in text.splitlines() if " call(" not in line for name in re.findall(r"to_apply=%([\w.-]+)", line)
    }
    return sum(len(KERNEL.findall(body)) for name, body in bodies.items() if name not in inner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", nargs="+", default=["sm_90", "amd"])
    targets = parser.parse_args().targets
    totals: collections.Counter[str] = collections.Counter()
    for name, make in cases.CASES.items():
        workload = make(cases.SCALES["default"])
        assert callable(workload.function)
        jitted = jax.jit(workload.function, donate_argnums=(0,) if workload.has_state else ())
        with jax.default_device(jax.devices("cpu")[0]):
            lowered = jitted.lower(*workload.args)
        theirs: Any = lowered.compile()
        kernels, memory = xla_kernels(theirs.as_text() or ""), theirs.memory_analysis().temp_size_in_bytes
        totals["XLA"] += kernels
        line = f"{name:<15} XLA {kernels:>4} kernels {memory / 2**20:>7.1f} MiB"
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "program.mlir"
            file.write_text(lowered.as_text())
            for target in targets:
                os.environ["PUMICE_DUMP"] = f"{folder}/{target}"
                (ours,) = _extension.analyze([file], target)["modules"]
                (graph,) = Path(folder, target).glob("*/*fuse*")
                count = graph.read_text().count("pumice.fusion")  # Also those in a loop that is one kernel.
                totals[target] += count
                excess = " OVER" if ours["temp_bytes"] > 1.1 * memory + SPARE_BYTES else ""
                line += f"; {target} {count:>4}, {ours['temp_bytes'] / 2**20:>7.1f}{excess}"
        print(line, flush=True)
    for target in targets:
        print(f"{target}: {totals[target]} kernels, {totals[target] / totals['XLA']:.2f} times XLA's {totals['XLA']}")


if __name__ == "__main__":
    main()
