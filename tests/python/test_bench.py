"""`pumice bench` checks before it times, outlives failures, and reads what it has saved."""

import json
import os
import re
import subprocess
import sys
import time
from xml.etree import ElementTree

import jax
import numpy as np
import pytest

from pumice._arrays import TensorType
from pumice._bench.cases import CASES, UserProgram
from pumice._bench.session import deviation
from pumice._bench.suite import Suite
from support import ROOT

PLATFORM = os.environ["JAX_PLATFORMS"].split(",")[0]
STORED = ROOT / "tests/python/stored/bench-1.json"


def bench(*arguments, **variables):
    command = [sys.executable, "-m", "pumice", "bench", *arguments]
    environment = os.environ | {"JAX_PLATFORMS": f"{PLATFORM},cpu"} | variables
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    print(result.stdout)  # For the check of the validation layer's reports.
    return result


def chart_texts(file):
    return [element.text for element in ElementTree.parse(file).iterfind(".//{*}text")]


@pytest.mark.parametrize(
    "pattern, names",
    [("s[kc]*[nr2]", ["skinny_f32", "scatter", "scan"]), pytest.param("*", list(CASES), marks=pytest.mark.long)],
)
def test_cases_are_checked_and_timed_on_each_backend(tmp_path, pattern, names):
    file, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    result = bench(pattern, "--scale=tiny", "--samples=2", f"--json={file}", f"--chart={chart}")
    assert result.returncode == 0, result.stderr
    assert "vs cpu" in result.stdout
    (run,) = json.loads(file.read_text())["runs"]
    assert run["devices"][0]["kind"] == jax.devices()[0].device_kind
    assert run["devices"][0]["driver"].count("Pumice") == 1
    assert [case["name"] for case in run["cases"]] == names
    for case in run["cases"]:
        assert [len(timing["samples"]) for timing in case["timings"]] == [2, 2]
        assert case["timings"][0]["checked_against"] == "cpu"
    assert set(names) <= set(chart_texts(chart))


@pytest.mark.skipif(PLATFORM != "vulkan", reason="IREE runs beside Pumice's Vulkan devices")
def test_iree_is_checked_and_timed_and_left_out_where_it_fails(tmp_path):
    pytest.importorskip("iree.runtime")
    program, file = tmp_path / "odd_fft.mlir", tmp_path / "results.json"
    program.write_text(jax.jit(jax.numpy.fft.rfft).lower(np.ones(7, np.float32)).as_text())
    arguments = ["matmul_f32", "elementwise", f"--program={program}", "--scale=tiny", "--samples=1", f"--json={file}"]
    result = bench(*arguments, JAX_PLATFORMS="vulkan,iree,cpu", VK_INSTANCE_LAYERS="")
    assert result.returncode == 0, result.stderr
    theirs = [case["timings"][1] for case in json.loads(file.read_text())["runs"][0]["cases"]]
    assert [(timing["checked_against"], len(timing["samples"])) for timing in theirs] == [("cpu", 1)] * 2 + [(None, 0)]
    assert "left out: it does not compile" in result.stdout
    assert re.search(r"vulkan vs iree: .*x in the geometric mean of 2 cases", result.stdout)


def test_a_users_program_with_donation_is_timed_beside_a_platform_that_is_missing(tmp_path):
    with jax.enable_x64():
        function = jax.jit(lambda x, n: jax.numpy.log(x) + n, donate_argnums=0)
        exported = jax.export.export(function)(np.ones(5, np.float32), np.int64(1))
    program, file = tmp_path / "mine.mlirbc", tmp_path / "results.json"
    program.write_bytes(exported.mlir_module_serialized)
    result = bench(f"--program={program}", "--samples=1", f"--json={file}", JAX_PLATFORMS=f"absent,{PLATFORM}")
    assert result.returncode == 1
    assert "absent FAILED" in result.stdout
    ((timing,),) = (case["timings"] for case in json.loads(file.read_text())["runs"][0]["cases"])
    assert (timing["error"], timing["checked_against"], len(timing["samples"])) == (None, "cpu", 1)


def test_a_program_saved_on_windows_is_timed(tmp_path):
    program = tmp_path / "mine.mlir"
    text = jax.jit(jax.numpy.negative).lower(np.ones(5, np.float32)).as_text()
    program.write_text(f"// Mine.\n\n{text}", encoding="utf-8-sig", newline="\r\n")
    result = bench(f"--program={program}", "--samples=1", JAX_PLATFORMS="cpu")
    assert result.returncode == 0, result.stdout


def test_a_crash_a_hang_or_a_wrong_result_costs_one_case_on_one_device(tmp_path):
    """The faults are brought about between the steps that the suite announces."""
    faults = {}
    suite = Suite("tiny", 1, 120, tmp_path, lambda step: faults.pop(step, lambda: None)())
    code = b"func.func @main(%a: tensor<f32>) -> tensor<f32> { return %a : tensor<f32> }"

    def program(value):
        return UserProgram("same", code, [TensorType("f32", [])], [np.float32(value)])

    def error_after(step, fault):
        faults[step] = fault
        ours, theirs = suite.measure(program(1)).timings
        assert (ours.samples, len(theirs.samples)) == ([], 1)
        return ours.error

    class SleepsWhenUnpickled:
        def __reduce__(self):
            return time.sleep, (3600,)

    def hang():
        worker.send("load", SleepsWhenUnpickled())
        worker._timeout = 0.1

    try:
        suite.open([PLATFORM, "cpu"])
        worker = suite.workers[0]
        wrong = error_after(f"compiling for {PLATFORM}", lambda: worker.call("load", program(1.5), "tiny"))
        assert wrong == "result[0] differs from cpu's by 0.5 of its largest value, and 0.02 is allowed"
        assert error_after("sample 1 of 1", lambda: worker._process.kill()) == "its process ended: Killed"
        assert error_after("checking", hang) == "no answer in 0.1 s"
    finally:
        suite.close()


@pytest.mark.parametrize(
    "got, want, expected",
    [
        ([1.0, 2.5], [1.0, 2.0], 0.25),
        ([np.nan, np.inf, 5.0], [np.nan, np.inf, 4.0], 0.25),
        ([np.nan], [1.0], np.inf),
        ([1.0], [np.nan], np.inf),
        ([1e-9], [0.0], np.inf),
        ([100_001], [100_000], np.inf),
        ([1.0, 1.0], [1.0], np.inf),
        ([], [], 0),
    ],
)
def test_deviation(got, want, expected):
    assert deviation(np.array(got), np.array(want)) == expected


def test_files_of_version_1_merge_without_a_device(tmp_path):
    document = json.loads(STORED.read_text())
    (run,) = document["runs"]
    run["devices"][0]["kind"] = "</text><script>\x1b"
    run["cases"][0]["timings"][0] |= {"samples": [0.002, 0.004, 0.003]}
    run["cases"][0]["timings"][1] |= {"samples": [0.006]}
    run["cases"][1]["timings"][0] |= {"samples": [], "error": "the device was lost"}
    other, merged, chart = tmp_path / "other.json", tmp_path / "merged.json", tmp_path / "chart.svg"
    other.write_text(json.dumps(document, indent=1), encoding="utf-8-sig", newline="\r\n")
    result = bench("--merge", STORED, other, STORED, f"--json={merged}", f"--chart={chart}", PUMICE_LIBRARY="/absent")
    assert result.returncode == 0, result.stderr
    assert "3.00 ms 33% 2.00x" in " ".join(result.stdout.split())
    assert "FAILED: the device was lost" in result.stdout
    assert "\x1b" not in result.stdout
    assert json.loads(merged.read_text())["runs"] == [*json.loads(STORED.read_text())["runs"], run]
    assert any("#2: </text><script>" in text for text in chart_texts(chart))


def test_the_package_holds_the_example_model_itself():
    assert (ROOT / "python/pumice/_bench/gpt2_model.py").samefile(ROOT / "examples/gpt2_model.py")
