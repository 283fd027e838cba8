"""Runs random programs on Pumice and on JAX's CPU backend, and cuts down each one whose results differ.

Each program runs optimised in one kernel family, and unoptimised in the other; its seed says which is which.
On lavapipe, LP_NATIVE_VECTOR_WIDTH of 128, 256 or 512 gives subgroups of 4, 8 or 16.
"""

import argparse
import functools
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib import xla_client

from interpreter import interpreted
from programs import Program, random_program, shrunk

ROUNDING_EPSILONS = 64  # Of the largest result; 4 for a type of 16 bits.


@functools.cache
def unoptimised_device() -> Any:
    name = jax.default_backend()
    with mock.patch.dict(os.environ, PUMICE_TEST_WITHOUT="optimisation"):
        options: Any = {"platform_name": name, "executor": name.removeprefix("pumice_")}
        return xla_client.make_c_api_client(name, options).devices()[0]


def results_on(device: Any, program: Program) -> Any:
    """Every other argument is donated. The function is made anew, so that JAX has no executable for it yet."""
    arguments = jax.device_put([array.copy() for array in program.inputs()], device)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return jax.device_get(jax.jit(functools.partial(program.run), donate_argnums=(0, 2))(*arguments))


def results_on_cpu(program: Program) -> Any:
    return results_on(jax.devices("cpu")[0], program)


def difference(got: Sequence[Any], wanted: Sequence[Any], epsilons: int) -> str | None:
    for number, (actual, expected) in enumerate(zip(got, wanted, strict=True)):
        is_wrong = actual != expected
        if epsilons:
            info, wide = jnp.finfo(expected.dtype), expected.astype(np.complex128)
            allowed = (epsilons if info.bits > 16 else 4) * float(info.eps) * max(abs(wide).max(initial=0), 1)
            is_wrong &= ~(abs(actual.astype(np.complex128) - wide) <= allowed)
        if is_wrong.any():
            where = tuple(np.argwhere(is_wrong)[0].tolist())
            return f"{'rounded ' * bool(epsilons)}result {number} has {actual[where]} at {where}, not {expected[where]}"
    return None


def fault_of(program: Program, reference: Callable[[Program], Any] = results_on_cpu) -> str | None:
    families = ["gpu", "cpu"] if program.seed % 2 else ["cpu", "gpu"]
    plans = {"optimised": jax.devices()[0], "unoptimised": unoptimised_device()}
    with jax.enable_x64(True):
        try:
            exact, rounded = reference(program)
        except (RuntimeError, ValueError) as error:
            return f"{reference.__name__} fails: {error}"
        for (plan, device), family in zip(plans.items(), families, strict=True):
            try:
                with mock.patch.dict(os.environ, PUMICE_KERNELS=family):
                    got = results_on(device, program)
                fault = difference(got[0], exact, 0) or difference(got[1], rounded, ROUNDING_EPSILONS)
            except jax.errors.JaxRuntimeError as error:
                fault = str(error)
            if fault:
                return f"{plan}, in the {family} family: {fault}"
    return None


def report_on(seed: int) -> str | None:
    """Nothing where the program is right."""
    program = random_program(seed)
    if not fault_of(program):
        return None
    if not fault_of(program, interpreted):
        print(f"seed {seed}: XLA:CPU is at fault; StableHLO's interpreter gives Pumice's results", file=sys.stderr)
        return None
    program = shrunk(program, lambda smaller: fault_of(smaller) is not None)
    with jax.enable_x64(True):
        text = jax.jit(program.run).lower(*program.inputs()).as_text()
    return f"seed {seed}, {fault_of(program)}\n{program}\n{text}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="seed")
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    wrong = 0
    for done, seed in enumerate(range(options.first, options.first + options.count), 1):
        if report := report_on(seed):
            wrong += 1
            print(report, flush=True)
        if done % 100 == 0 or done == options.count:
            jax.clear_caches()
            print(f"{done} programs, {wrong} wrong", flush=True)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
