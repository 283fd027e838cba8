"""Module groups from files: `pumice analyze` and `pumice run`, and the C extension's calls as any host makes them."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from ctypes import c_int64, c_size_t, c_void_p, pointer
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from pumice import _abi, _extension, _host, recv, send
from pumice._abi import PumiceError
from support import NO_DRIVER, ROOT, assert_trees_match, with_standin

X = np.arange(4, dtype=np.float32)


def asker(x):
    return lax.fori_loop(0, 3, lambda _, x: jax.jit(lambda x: send(x, 1) or recv(x, 2))(x), x)


def answerer(x):
    return lax.fori_loop(0, 3, lambda _, x: jax.jit(lambda x: send(recv(x, 1) + x, 2) or -x)(x), x), x[0]


def outside_a_loop(x):
    return send(recv(x, 1) + x, 2)


def code_of(function):
    return jax.jit(function).lower(X).as_text(debug_info=True)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("PUMICE_LIBRARY", os.path.abspath(os.environ["PUMICE_LIBRARY"]))
    monkeypatch.chdir(tmp_path)
    for name, function in {"a": asker, "b": answerer, "c": outside_a_loop}.items():
        Path(f"{name}.mlir").write_text(code_of(function))
    np.save("x.npy", X)
    np.save("y.npy", X + 10)


def pumice(arguments, status=0, environment=None, **variables):
    environment = (environment or os.environ | {"VK_INSTANCE_LAYERS": ""}) | {"PUMICE_VIRTUAL_DEVICES": "2"} | variables
    command = [sys.executable, "-m", "pumice", *arguments.split()]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert ran.returncode == status, ran.stderr
    return ran.stderr if status else ran.stdout


def test_analyze_shows_channels_and_companions(files):
    report = json.loads(pumice("analyze a.mlir b.mlir --json", **NO_DRIVER))
    up, down = report["channels"]
    assert [(c["id"], c["send"]["module"], c["recv"]["module"]) for c in (up, down)] == [(1, 0, 1), (2, 1, 0)]
    assert (up["arrays"], up["nest"]) == ([{"type": "f32", "shape": [4]}], ["while body", "call"])
    assert (up["send"]["file"], up["send"]["line"]) == (__file__, asker.__code__.co_firstlineno + 1)
    sets = [[(entry["module"], entry["name"]) for entry in members] for members in report["companions"]]
    assert sets == [[(0, "while"), (1, "while")], [(0, "call"), (1, "call")]]

    text = pumice("analyze a.mlir b.mlir", **NO_DRIVER)
    assert "module group: 2 channels, 2 sets of companions" in text
    assert "tensor<4xf32>  while body > call" in text
    assert "while  a.mlir (test_group_commands.py:" in text


def test_analyze_shows_what_a_partitioned_program_gathers(files, devices):
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices[:4], ("x",)), jax.P("x"))
    lowered = jax.jit(lambda x: jnp.sort(x * 2)).lower(jax.ShapeDtypeStruct((64,), np.float32, sharding=sharding))
    Path("p.mlir").write_text(lowered.as_text(debug_info=True))
    (module,) = json.loads(pumice("analyze p.mlir --json"))["modules"]
    assert (module["devices"], module["parameters"][0]["shape"]) == (4, [16])
    assert [(entry["name"], entry["file"]) for entry in module["gathered"]] == [("stablehlo.sort", __file__)]
    assert "Gathered and run whole on every device" in pumice("analyze p.mlir")


def test_run_divides_the_arrays_of_a_program_with_collectives(files, devices):
    mesh = jax.sharding.Mesh(np.reshape(devices[:4], (2, 2)), ("i", "j"))
    specs = jax.P("j", "i"), jax.P(None, "j"), jax.P()

    def body(x, y, scale):
        return x * scale + lax.axis_index("i"), lax.psum(x, "i").T + y, scale

    function = jax.jit(jax.shard_map(body, mesh=mesh, in_specs=specs, out_specs=specs))
    arguments = np.arange(24, dtype=np.float32).reshape(4, 6), np.arange(12, dtype=np.float32).reshape(3, 4), X[3]
    placed = jax.device_put(arguments, tuple(jax.NamedSharding(mesh, spec) for spec in specs))
    Path("p.mlir").write_text(function.lower(*placed).as_text())
    for k, argument in enumerate(arguments):
        np.save(f"{k}.npy", argument)
    command = "run p.mlir -i 0.npy 1.npy 2.npy -o a.npy b.npy c.npy"
    assert "PUMICE_VIRTUAL_DEVICES=4" in pumice(command, 1)
    pumice(command, PUMICE_VIRTUAL_DEVICES="4")
    assert_trees_match(tuple(np.load(f"{name}.npy") for name in "abc"), function(*placed))


@pytest.mark.parametrize("choice", ["", "--device vulkan:1 vulkan:0", "--device cuda:0 vulkan:0"])
def test_run_takes_and_gives_the_arrays_of_each_program_in_turn(files, choice):
    if "vulkan" in choice and "vulkan" not in os.environ["JAX_PLATFORMS"]:
        pytest.skip("needs Vulkan")
    environment = with_standin() if "cuda" in choice else None
    assert pumice(f"run a.mlir b.mlir -i x.npy y.npy -o 0.npy 1.npy 2.npy {choice}", environment=environment) == ""
    assert_trees_match([np.load(f"{k}.npy") for k in range(3)], [2 * X + 10, -X - 10, np.float32(10)])


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "words"),
    [
        ("analyze a.mlir c.mlir", NO_DRIVER, 1, "same nest"),
        ("analyze a.mlir", NO_DRIVER, 1, "of a.mlir has no recv"),
        ("run a.mlir c.mlir", {}, 1, "of c.mlir stands in entry"),
        ("run a.mlir -i x.npy", {}, 1, "has no recv"),
        ("run a.mlir b.mlir -i x.npy", {}, 1, "the module group needs 2 file(s) after --input"),
        ("run a.mlir b.mlir", {"PUMICE_VIRTUAL_DEVICES": "1"}, 1, "PUMICE_VIRTUAL_DEVICES=2"),
        ("run a.mlir b.mlir --device vulkan:0", {}, 2, "one device for each"),
        ("run a.mlir b.mlir --device vulkan:0 vulkan:0", {}, 2, "a device of its own"),
        ("run a.mlir b.mlir --device metal:0", {}, 2, "metal:0 is not a device"),
    ],
)
def test_errors(files, arguments, variables, status, words):
    assert words in pumice(arguments, status, **variables).splitlines()[-1]


def test_the_example_runs_from_another_folder(tmp_path):
    command = [sys.executable, ROOT / "examples/gpt2_pipeline.py", "--tiny", "--tokens=4"]
    environment = os.environ | {"PUMICE_VIRTUAL_DEVICES": "2", "VK_INSTANCE_LAYERS": ""}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert ran.returncode == 0, ran.stderr
    assert "The tokens equal those of one device" in ran.stdout


@pytest.fixture(scope="module")
def load():
    with contextlib.ExitStack() as scope:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PUMICE_VIRTUAL_DEVICES", "2")
            client = _host.create_client(scope)
        yield lambda function, device: _host.Program(scope, client, code_of(function).encode(), device)


class TestExtension:
    @staticmethod
    def start(program):
        return program.start(program.upload([X]))

    @staticmethod
    def call(name):
        _abi.invoke(_extension._function(name), _abi.struct())

    def test_the_stages_of_a_refused_group_fail_with_its_error(self, load):
        with pytest.raises(PumiceError, match="same nest") as refusal, _extension.group():
            calls = [self.start(load(asker, 0)), self.start(load(outside_a_loop, 1))]
        for finish in calls:
            with pytest.raises(PumiceError) as failure:
                finish()
            assert str(failure.value) == str(refusal.value)

    def test_a_call_that_is_refused_leaves_the_group_open(self, load):
        first, second = load(asker, 0), load(answerer, 1)
        with _extension.group():
            finish = self.start(first)
            with pytest.raises(PumiceError, match="a device of its own"):
                self.start(load(answerer, 0))
            with pytest.raises(PumiceError, match="takes 1 arguments"):
                second.start([[]])
            assert_trees_match(load(jnp.negative, 0).run([X]), [-X])  # It overtakes the stage.
            self.start(second)
        assert_trees_match(finish(), [2 * X])

    def test_groups_neither_nest_nor_end_twice(self):
        with _extension.group(), pytest.raises(PumiceError, match="already"):
            self.call("BeginGroup")
        with pytest.raises(PumiceError, match="not starting"):
            self.call("EndGroup")

    def test_a_thread_that_ends_fails_its_open_group(self, load):
        program, calls = load(asker, 0), []
        thread = threading.Thread(target=lambda: (self.call("BeginGroup"), calls.append(self.start(program))))
        thread.start()
        thread.join()
        with pytest.raises(PumiceError, match="never called EndGroup"):
            calls[0]()

    def test_a_stage_waits_for_the_end_no_longer_than_the_timeout(self, load, monkeypatch):
        monkeypatch.setenv("PUMICE_PEER_TIMEOUT", "0.1")
        with pytest.raises(PumiceError, match="PUMICE_PEER_TIMEOUT"), _extension.group():
            self.start(load(asker, 0))()

    def test_the_calls_that_would_wait_for_an_open_group_refuse(self, load):
        first, second = load(asker, 0), load(answerer, 1)
        execute = _abi.struct(executable=first._executable, rest=(c_void_p * 7)())
        profiled = _abi.struct(
            execute=pointer(execute), counters=pointer(c_int64()), executions=c_void_p(), count=c_size_t()
        )
        with _extension.capture() as documents, _extension.group():
            with pytest.raises(PumiceError, match="Use BeginCapture"):
                _abi.invoke(_extension._function("ExecuteProfiled"), profiled)
            self.start(first)
            with pytest.raises(PumiceError, match="EndGroup must come first"):
                _extension._call("EndCapture")
            self.start(second)
        assert [document["program"]["name"] for document in documents] == ["jit_asker", "jit_answerer"]
