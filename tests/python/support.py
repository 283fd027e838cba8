"""What the tests share. The fixtures, such as `family`, are in conftest.py and need no import."""

import contextlib
import importlib
import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.backend import get_compile_options

from pumice import _host, library_path

ROOT = Path(__file__).resolve().parents[2]
PLATFORMS = ("pumice_cuda", "vulkan")
HAS_BOTH = set(PLATFORMS) <= set(os.environ.get("JAX_PLATFORMS", "").split(","))
NO_DRIVER = {"VK_DRIVER_FILES": "/nonexistent.json", "CUDA_VISIBLE_DEVICES": ""}  # Variables that hide every device.


def assert_trees_match(got, want, rtol=0, atol=0):
    """Compares structure, shapes, types and values. NaN equals NaN; the tolerances apply to floats only."""
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for (path, actual), expected in zip(jax.tree.leaves_with_path(got), jax.tree.leaves(want), strict=True):
        actual, expected = np.asarray(actual), np.asarray(expected)
        where = f"result{jax.tree_util.keystr(path)}"
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        if jnp.issubdtype(expected.dtype, jnp.inexact):
            wide = np.complex128 if expected.dtype.kind == "c" else np.float64
            with np.errstate(invalid="ignore"):  # Widening a signalling NaN warns.
                np.testing.assert_allclose(actual.astype(wide), expected.astype(wide), rtol, atol, err_msg=where)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=where)


def run_on(device, fn, *args):
    """Jits `fn` on one device and returns its results as NumPy arrays."""
    with jax.default_device(device):
        return jax.device_get(jax.jit(fn)(*jax.device_put(args, device)))


def run_text(device, program, *args):
    """Runs StableHLO text that JAX would not write, and returns a list of NumPy arrays."""
    executable = device.client.compile_and_load(program, [device], get_compile_options(1, 1))
    return [np.asarray(result) for result in executable.execute(jax.device_put(list(args), device))]


def run_program(code, *args):
    """Gives Pumice the text or bytecode as it is, without JAX, which would expand some operations."""
    with contextlib.ExitStack() as scope:
        program = _host.Program(scope, _host.create_client(scope), code.encode() if isinstance(code, str) else code)
        return program.run(args)


def assert_matches_cpu(fn, *args, rtol=0, atol=0):
    """Runs `fn` on the default device, which is Pumice's, and on JAX's own CPU backend."""
    assert_trees_match(run_on(jax.devices()[0], fn, *args), run_on(jax.devices("cpu")[0], fn, *args), rtol, atol)


def with_standin(layer=True, **variables):
    """An environment with both platforms, CUDA being the stand-in. The `layer` lets it share memory with lavapipe."""
    built = Path(library_path()).parents[1] / "tests"
    if not (built / "cuda_standin").is_dir():
        pytest.skip("the library is not from a build with the tests")
    environment = {**os.environ, **variables, "JAX_PLATFORMS": ",".join([*PLATFORMS, "cpu"])}

    def append(name, item):
        environment[name] = os.pathsep.join(filter(None, [environment.get(name), str(item)]))

    environment["LD_LIBRARY_PATH"] = str(built / "cuda_standin")
    if layer:
        append("VK_LAYER_PATH" if "VK_LAYER_PATH" in environment else "VK_ADD_LAYER_PATH", built / "sharing_layer")
        append("VK_INSTANCE_LAYERS", "VK_LAYER_PUMICE_sharing")
    return environment


def run_tests_on_both(file, selection, layer=True, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", file, "-k", selection]
    run = subprocess.run(command, env=with_standin(layer, **variables), capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr


def import_shared(path):
    """Imports a module of the outside test material beside the checkout, or skips the calling test file."""
    file = ROOT.parent / "shared" / path
    if not file.is_file():
        pytest.skip(f"{file} is absent: it is not part of the repository", allow_module_level=True)
    sys.path.append(str(file.parent))
    return importlib.import_module(file.stem)
