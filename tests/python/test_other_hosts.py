"""Pumice under a host that is not JAX, and its conformance suite on a library that is not Pumice."""

import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import pumice
from support import ROOT

EXAMPLES = sorted((ROOT.parent / "shared/pypjrt/examples").glob("[0-9]*.py"))


def run(*command, folder):
    executor = jax.default_backend().removeprefix("pumice_")
    variables = {"PUMICE_EXECUTOR": executor, "PUMICE_VIRTUAL_DEVICES": "2", "JAX_PLATFORMS": "cpu", "TMPDIR": folder}
    done = subprocess.run(command, env=os.environ | variables, cwd=folder, capture_output=True, text=True, timeout=600)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return done.stdout


def test_pypjrt_finds_no_fault(tmp_path):
    pytest.importorskip("pypjrt")
    run(sys.executable, "-m", "pypjrt.conform", pumice.library_path(), "--json", "report.json", folder=tmp_path)
    results = [check["result"] for check in json.loads((tmp_path / "report.json").read_text())["checks"]]
    assert "fail" not in results
    assert results.count("pass") >= 49


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.stem)
def test_pypjrts_examples_run(example, tmp_path):
    pytest.importorskip("pypjrt")
    output = run(sys.executable, example, pumice.library_path(), folder=tmp_path)
    assert ": False" not in output.replace("accelerator: False", "")  # Any other is a failed comparison.
    assert "unavailable here" not in output


def test_xlas_cpu_library_passes_the_conformance_suite(tmp_path):
    pytest.importorskip("xla_plugins.xla_cpu_pjrt")
    suite = Path(pumice.library_path()).parents[1] / "tests/conformance/conformance_test"
    if not suite.exists():
        pytest.skip("the library is not from a build with the tests")
    library = next(file for file in importlib.metadata.files("xla-cpu-pjrt") if file.suffix == ".so").locate()
    assert "[  PASSED  ]" in run(suite, library, "--abi-only", folder=tmp_path)
