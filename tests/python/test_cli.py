"""The `pumice` command, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import ml_dtypes
import numpy as np
import pytest

from pumice._abi import PumiceError
from pumice._arrays import TensorType, load_argument
from support import NO_DRIVER, assert_trees_match

PROGRAM = """\
func.func @main(%a: tensor<2x3xf32>, %b: tensor<3xbf16>) -> (tensor<2x3xf32>, tensor<3xbf16>) {
  %0 = stablehlo.negate %a : tensor<2x3xf32>
  %1 = stablehlo.add %b, %b : tensor<3xbf16>
  return %0, %1 : tensor<2x3xf32>, tensor<3xbf16>
}
"""
A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.array([0.5, 1, -3], np.float32)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("PUMICE_LIBRARY", os.path.abspath(os.environ["PUMICE_LIBRARY"]))
    monkeypatch.chdir(tmp_path)
    Path("p.mlir").write_text(PROGRAM)
    Path("cut.mlir").write_text(PROGRAM[:150])
    np.save("a.npy", A)
    np.save("b.npy", B)


def attempt(arguments, **variables):
    environment = os.environ | {"VK_INSTANCE_LAYERS": ""} | variables
    command = [sys.executable, "-m", "pumice", *arguments.split()]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def pumice(arguments, **variables):
    ran = attempt(arguments, **variables)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def test_devices_lists_features():
    listing = pumice("devices", COLUMNS="200")
    assert jax.devices()[0].device_kind in listing
    assert "subgroup size" in listing


def test_devices_says_what_is_missing():
    ran = attempt("devices", **NO_DRIVER)
    assert (ran.returncode, ran.stderr) == (1, "pumice: no device can be used\n")
    assert "driver" in ran.stdout


def test_run_prints_results():
    expected = f"result 0: tensor<2x3xf32>\n{-A}\nresult 1: tensor<3xbf16>\n{2 * B}\n"
    assert pumice("run p.mlir -i a.npy b.npy") == expected


def test_run_takes_files_as_people_save_them():
    Path("p.mlir").write_text(f"// Saved on Windows.\n\n{PROGRAM}", encoding="utf-8-sig", newline="\r\n")
    np.save("a.npy", np.asfortranarray(A.astype(">f4")))
    np.save("b.npy", B.astype(ml_dtypes.bfloat16))
    assert pumice("run p.mlir -i a.npy -i b.npy -o x.npy y") == ""
    assert_trees_match((np.load("x.npy"), np.load("y")), (-A, 2 * B))


def test_run_takes_bytecode_with_scalars_and_empty_results():
    exported = jax.export.export(jax.jit(lambda x: (x * 3, np.zeros((0, 2), bool))), platforms=["cpu"])(np.int32(0))
    Path("p.bc").write_bytes(exported.mlir_module_serialized)
    np.save("x.npy", 14)
    pumice("run p.bc -i x.npy -o y.npy z.npy")
    assert_trees_match((np.load("y.npy"), np.load("z.npy")), (np.int32(42), np.zeros((0, 2), bool)))


@pytest.mark.parametrize(
    ("values", "element", "expected"),
    [
        ([0.1], "f32", [np.float32(0.1)]),
        ([1.001], "bf16", [1]),
        ([2.0], "ui8", [2]),
        ([1], "i1", [True]),
        ([6.9], "f4E2M1FN", [6]),
    ],
)
def test_arguments_are_converted(values, element, expected):
    np.save("x.npy", values)
    wanted = TensorType(element, [1])
    loaded = load_argument(Path("x.npy"), wanted)
    assert (loaded.dtype, loaded.tolist()) == (wanted.dtype, expected)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("element", ["bf16", "f8E5M2", "f8E4M3FN", "f4E2M1FN", "i4"])
def test_small_types_load_as_numpy_saves_them(element, order):
    wanted = TensorType(element, [2, 2])
    values = np.array([[1, -2], [3, 6]]).astype(wanted.dtype)
    np.save("x.npy", np.asfortranarray(values.astype(wanted.dtype.newbyteorder(order))))
    assert_trees_match(load_argument(Path("x.npy"), wanted), values)


@pytest.mark.parametrize(
    ("value", "element"),
    [
        *[(1.5, "i32"), (np.nan, "i32"), (-1, "ui32"), (9, "i4"), (2, "i1"), (1j, "f32"), ("7", "i32")],
        *[(1e9, "f16"), (7, "f4E2M1FN"), (np.nan, "f4E2M1FN")],
    ],
)
def test_arguments_that_would_change_are_refused(value, element):
    np.save("x.npy", value)
    with pytest.raises(PumiceError, match=f"x.npy cannot be passed as tensor<{element}>: it holds"):
        load_argument(Path("x.npy"), TensorType(element, []))


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-4], lambda b: b.replace(b"(3,), }", b"(3,,( }")])
def test_damaged_arguments_are_refused(damage):
    file = Path("b.npy")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(PumiceError, match=r"b\.npy is not a \.npy file"):
        load_argument(file, TensorType("f32", [3]))


def test_analyze_needs_no_device():
    report = json.loads(pumice("analyze p.mlir p.mlir --target vulkan --json", **NO_DRIVER))
    assert (report["version"], report["companions"], len(report["modules"])) == (1, [], 2)
    module = report["modules"][0]
    assert (module["temp_bytes"], module["copies"], module["kernels"]) == (0, 0, 2)
    assert module["parameters"][1] == {"type": "bf16", "shape": [3]}
    assert "computation" in [slot["category"] for slot in module["slots"]]
    assert ["kernels", "2"] in [line.split() for line in pumice("analyze p.mlir").splitlines()]


def test_compile_writes_sources_and_spirv():
    written = [Path(line) for line in pumice("compile p.mlir --target vulkan -o out/k", **NO_DRIVER).splitlines()]
    assert sorted(written) == sorted(Path("out/k").iterdir())
    starts = {".comp": b"#version", ".spv": (0x07230203).to_bytes(4, sys.byteorder)}
    assert [file.suffix for file in written] == [".comp", ".spv"] * 2
    assert all(starts[file.suffix] in file.read_bytes()[:400] for file in written)


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ("run absent.mlir", {}, "absent.mlir: No such file"),
        ("run cut.mlir", {}, "cut.mlir: "),
        ("run p.mlir p.mlir", {}, "module group"),
        ("run p.mlir -i a.npy", {}, "needs 2 file(s) after --input (tensor<2x3xf32>, tensor<3xbf16>), and got 1"),
        ("run p.mlir -i a.npy b.npy -o x.npy", {}, "needs 2 file(s) after --output"),
        ("run p.mlir -i b.npy a.npy", {}, "b.npy cannot be passed as tensor<2x3xf32>: its shape is (3,)"),
        ("run p.mlir -i p.mlir b.npy", {}, "p.mlir is not a .npy file"),
        ("run p.mlir", NO_DRIVER, "found no device"),
        ("run p.mlir", {"PUMICE_EXECUTOR": "metal"}, 'PUMICE_EXECUTOR is "metal"'),
        ("analyze p.mlir a.npy", {}, "a.npy: "),
        ("analyze p.mlir --target metal", {}, 'unknown target "metal"'),
        ("compile p.mlir -o a.npy", {}, "cannot make the folder a.npy"),
        ("devices", {"PUMICE_LIBRARY": "absent.so"}, "absent.so"),
    ],
)
def test_errors_are_one_line(arguments, variables, words):
    ran = attempt(arguments, **variables)
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1), ran.stderr
    assert ran.stderr.startswith("pumice: ")
    assert words in ran.stderr
