"""Kernels compile with NVIDIA's own NVRTC, which needs no card."""

import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import jax
import jax.numpy as jnp
import pytest
from jax import lax

import cubins
import gpt2_model as gpt2
from program_files import array, corpus_programs, matmul, save, tuned_programs
from pumice._abi import PumiceError
from support import NO_DRIVER, ROOT

TARGETS = ["sm_75", "sm_90", "sm_120"]
CORPUS_SAMPLE, TESTS_SAMPLE = 24, 8
CORES = len(os.sched_getaffinity(0))


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Processes, because NVRTC's threads wait for each other."""
    probe = save(tmp_path_factory.mktemp("probe") / "negate.mlir", lax.neg, array(1))
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as processes:
        try:
            processes.submit(cubins.compile_program, probe, "sm_90", "gpu").result()
        except PumiceError as error:
            if "which compiles CUDA kernels, was not found" not in str(error):
                raise
            pytest.skip("NVRTC is not installed")
        yield processes


def command_line(*arguments):
    command = [sys.executable, "-m", "pumice", *arguments]
    return subprocess.run(command, env=os.environ | NO_DRIVER, check=True, stdout=subprocess.PIPE, timeout=600).stdout


def compile_all(pool, programs, families=("gpu",)):
    """Compiles each distinct kernel of the programs for every target. Returns each kernel's bytes of local memory."""
    jobs = [(program, target, family) for program in programs for target in TARGETS for family in families]
    seen, needed = set(), []
    for job, digests in zip(jobs, pool.map(cubins.kernel_digests, *zip(*jobs, strict=True), chunksize=8), strict=True):
        if not digests <= seen:
            seen |= digests
            needed.append(job)
    print(f"{len(seen)} kernels of {len(programs)} programs")
    local_bytes, failures = {}, []
    for job, future in [(job, pool.submit(cubins.compile_program, *job)) for job in needed]:
        program, target, family = job
        assert not isinstance(future.exception(), BrokenExecutor), f"NVRTC hung or crashed at or just after {job}"
        if future.exception():
            failures.append(f"{program} for {target} and the {family} family: {future.exception()}")
        else:
            local_bytes |= {f"{program.stem} {target} {name}": size for name, size in future.result().items()}
    assert not failures, "\n".join(failures)
    assert local_bytes
    return local_bytes


def programs_of_tests(folder, *arguments):
    """Runs tests to see what they compile. Whether they pass is for their own run to say."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider", *arguments]
    ran = subprocess.run(command, cwd=ROOT, env=os.environ | {"PUMICE_DUMP": str(folder)}, timeout=3600)
    assert ran.returncode in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    dumps = {file.read_bytes(): file for file in sorted(folder.glob("*/0-input.mlir"))}
    return [
        file for text, file in dumps.items() if not re.search(rb"pumice\.(shard|exchange|device_|\w+_manual)", text)
    ]


@pytest.fixture(scope="module")
def training_step(tmp_path_factory):
    state = jax.eval_shape(gpt2.Adam.start, gpt2.random_params(gpt2.TINY))
    file = tmp_path_factory.mktemp("gpt2") / "train_step.mlir"
    file.write_text(gpt2.train_step.lower(gpt2.TINY, state, array(33, dtype=jnp.int32)).as_text())
    return file


def test_gpt2s_training_step_has_the_same_slots_for_both_targets(training_step):
    vulkan, cuda = (
        json.loads(command_line("analyze", training_step, "--target", target, "--json"))["modules"][0]["slots"]
        for target in ("vulkan", "sm_90")
    )
    assert cuda == vulkan
    assert "dot" in {slot["category"] for slot in cuda}


def test_gpt2s_training_step_compiles_to_cubins(pool, training_step, tmp_path):
    command_line("compile", training_step, "--target", "sm_90", "-o", tmp_path)
    (module,) = json.loads(command_line("analyze", training_step, "--target", "sm_90", "--json"))["modules"]
    files = sorted(tmp_path.glob("*.cubin"))
    assert [file.with_suffix(".cu") for file in files] == sorted(tmp_path.glob("*.cu"))
    assert len(files) == module["kernels"] > 10
    assert {file.name: size for file in files if (size := cubins.local_bytes(file.read_bytes()))} == {}


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_variants_of_the_tile_search_keep_everything_in_registers(pool, tmp_path, monkeypatch, dtype):
    monkeypatch.setenv("PUMICE_TEST_VARIANTS", "1")
    program = save(tmp_path / "product.mlir", *matmul(640, 512, 640, dtype, precision="highest"))
    command_line("compile", program, "--target", "sm_90", "-o", tmp_path)
    sizes = [cubins.local_bytes(file.read_bytes()) for file in tmp_path.glob("variant-*.cubin")]
    assert sizes == [0, 0, 0]


def test_tuned_kernels_keep_everything_in_registers(pool, tmp_path):
    local_bytes = compile_all(pool, tuned_programs(tmp_path))
    assert {kernel: size for kernel, size in local_bytes.items() if size} == {}


def test_a_scan_of_structs_compiles(pool, tmp_path):
    compile_all(pool, [save(tmp_path / "scan.mlir", lambda x: lax.cumprod(x, 1), array(70, 70, dtype=jnp.complex64))])


def test_atomics_compile(pool, tmp_path):
    def scatters(x, i):
        return [method(1) for y in (x, x.astype(jnp.uint32)) for method in (y.at[i].add, y.at[i].min, y.at[i].max)]

    compile_all(pool, [save(tmp_path / "atomics.mlir", scatters, *(array(n, dtype=jnp.int32) for n in (50, 9000)))])


def all_linear_algebra(a):
    solved = lax.linalg.tridiagonal_solve(a[..., 0], a[..., 1], a[..., 2], jnp.linalg.inv(lax.linalg.cholesky(a)))
    return solved, lax.linalg.qr(a, pivoting=True), lax.linalg.eigh(a), lax.linalg.svd(a), lax.linalg.eig(a)


@pytest.mark.long
@pytest.mark.parametrize(
    ("shape", "dtype"), [((5000, 3, 3), "float32"), ((9, 9), "complex128"), ((260, 260), "float32")]
)
def test_linear_algebra_compiles(pool, tmp_path, shape, dtype):
    with jax.enable_x64():
        compile_all(pool, [save(tmp_path / "linalg.mlir", all_linear_algebra, array(*shape, dtype=dtype))])


def test_words_that_pass_through_many_calls_compile(pool, tmp_path):
    def atanh(x):  # Unless uvec2 is copied field by field, NVRTC 13 never ends on it.
        return lax.select(abs(x) > 1, jnp.full_like(x, jnp.nan), (lax.log1p(x) - lax.log1p(-x)) * 0.5)

    with jax.enable_x64():
        compile_all(pool, [save(tmp_path / "atanh.mlir", atanh, array(20, 20, dtype=jnp.float64))])


def test_emulated_types_compile(pool, tmp_path):
    def function(z, x):
        analytic = jnp.tanh(z) + z**z / jnp.expm1(z) + lax.rsqrt(z)
        return analytic.sum(), (x * x).astype(jnp.float8_e8m0fnu), x.astype(jnp.int4)

    with jax.enable_x64(True):
        program = save(tmp_path / "types.mlir", function, array(64, dtype=complex), array(9, dtype=jnp.float8_e4m3fn))
    assert pool.submit(cubins.compile_program, program, "sm_90", "gpu").result()


def test_a_sample_of_the_corpus_compiles(pool, tmp_path):
    compile_all(pool, random.Random(0).sample(corpus_programs(tmp_path), CORPUS_SAMPLE))


def test_a_sample_of_the_tests_kernels_compiles(pool, tmp_path):
    programs = programs_of_tests(tmp_path, "tests/python/test_reports.py", "-k", "gpu")
    compile_all(pool, random.Random(0).sample(programs, TESTS_SAMPLE))


@pytest.mark.long
def test_all_of_the_corpus_compiles(pool, tmp_path, family):
    compile_all(pool, corpus_programs(tmp_path), [family])


@pytest.mark.long
def test_all_of_the_tests_kernels_compile(pool, tmp_path):
    left_out = [f"--ignore-glob=*/test_{name}.py" for name in ("corpus", "install", "cuda*")]
    compile_all(pool, programs_of_tests(tmp_path, f"--numprocesses={CORES}", *left_out), ["gpu", "cpu"])


@pytest.mark.long
@pytest.mark.parametrize("columns", [4200, 3 << 27])
def test_offsets_of_either_width_and_f64_maths(pool, tmp_path, columns):
    def program(x, i, real):
        flat = x.ravel()
        moved = x.T + 1, jnp.take(x, i, 1), lax.dynamic_update_slice(x, x[:5] + 1, [i[0], i[1]])
        # Unless structs are copied field by field, NVRTC 13 never ends on this argmax.
        summed = (
            x.sum(),
            x.argmax(1),
            lax.reduce_window(x, jnp.int32(0), lax.add, (2, 3), (1, 2), "SAME"),
            x @ x.T,
            flat @ flat,
        )
        ordered = jnp.cumsum(flat), jnp.sort(flat), flat.at[i].add(x[0, :300])
        return moved, summed, ordered, lax.tan(real) + lax.pow(real, lax.log1p(real)) + lax.atan2(real, lax.tanh(real))

    with jax.enable_x64():
        arguments = array(12, columns, dtype=jnp.int32), array(300, dtype=jnp.int64), array(9, dtype=jnp.float64)
        file = save(tmp_path / "program.mlir", program, *arguments)
    assert len(pool.submit(cubins.compile_program, file, "sm_90", "gpu").result()) >= 12
