"""Devices that are not here: programs are planned within their limits, and run on this device under them."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import spirv
from conftest import NEW_VULKAN
from program_files import corpus_programs, matmul, save, tuned_programs
from pumice import _extension
from pumice._abi import PumiceError
from spirv import Needs
from support import import_shared

NARROW = {"storage8", "storage16"}
LIMITS = {
    "adreno": Needs({"int64"}, 1024, 32 << 10),
    "amd": Needs({"int64", "f64", "matrices", *NARROW}, 1024, 64 << 10),
    "intel": Needs(NARROW, 1024, 32 << 10),
    "moltenvk": Needs(NARROW, 1024, 32 << 10),
    "nvidia": Needs({"int64", "f64", "matrices", "tensors", *NARROW}, 1024, 48 << 10),
    "raspberry-pi": Needs(set(), 256, 16 << 10),
}
NO_F64 = re.compile(r"f64.*64-bit floats|64-bit floats.*f64")


def check_kernels(programs, target, folder):
    """Returns the most shared memory that a kernel takes."""
    limits, binaries = LIMITS[target], {}
    for program in programs:
        try:
            names = _extension.write_kernels(program, target, folder / program.stem)["files"]
        except PumiceError as error:
            if "f64" in limits.features or not NO_F64.search(str(error)):
                with pytest.raises(PumiceError):  # No device takes it.
                    _extension.analyze([program], "vulkan")
            continue
        binaries |= {
            file.read_bytes(): file for name in names if (file := folder / program.stem / name).suffix == ".spv"
        }
    validator = shutil.which("spirv-val", path=os.pathsep.join([str(NEW_VULKAN / "bin"), os.environ["PATH"]]))
    for binary, file in binaries.items():
        needs = spirv.needs_of(binary)
        version = "vulkan1.3" if "tensors" in needs.features else "vulkan1.2"
        subprocess.run([validator, "--target-env", version, file], check=True)
        assert needs.features <= limits.features, file
        assert needs.group_size <= limits.group_size, file
        assert needs.shared_bytes <= limits.shared_bytes, file
    print(f"{target}: {len(binaries)} kernels of {len(programs)} programs")
    return max(spirv.needs_of(binary).shared_bytes for binary in binaries)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return tuned_programs(tmp_path_factory.mktemp("tuned"))


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return corpus_programs(tmp_path_factory.mktemp("corpus"))


@pytest.mark.parametrize("target", LIMITS)
def test_the_tuned_kernels_are_valid_and_within_the_limits(target, tuned, tmp_path):
    assert check_kernels(tuned, target, tmp_path) > 4096


@pytest.mark.parametrize("layout", ["mk,kn", "km,nk"])
def test_a_large_f16_product_has_matrices_of_a_whole_group_on_nvidia(layout, tmp_path):
    program = save(tmp_path / "product.mlir", *matmul(2048, 1024, 2048, "float16", layout))
    check_kernels([program], "nvidia", tmp_path)
    (binary,) = tmp_path.rglob("*matmul_group.spv")
    assert "tensors" in spirv.needs_of(binary.read_bytes()).features


@pytest.mark.parametrize("count", [40, pytest.param(None, marks=pytest.mark.long, id="all")])
@pytest.mark.parametrize("target", LIMITS)
def test_the_corpus_is_valid_and_within_the_limits(target, count, corpus, tmp_path):
    check_kernels(random.Random(target).sample(corpus, count or len(corpus)), target, tmp_path)


@pytest.mark.parametrize("count", [25, pytest.param(None, marks=pytest.mark.long, id="all")])
@pytest.mark.parametrize("target", LIMITS)
def test_the_corpus_runs_under_the_limits(target, count, monkeypatch):
    from test_corpus import failures_of, to_rounding_only

    corpus = import_shared("corpus/run.py")
    cases = [case for case in corpus.load(Path(corpus.__file__).with_name("cases.zip"))[1] if not case.xla_cpu_failure]
    cases = random.Random(target).sample(cases, count or len(cases))
    monkeypatch.setenv("PUMICE_TEST_AS", target)
    missed = [case for case, why in failures_of(cases) if "f64" in LIMITS[target].features or not NO_F64.search(why)]
    print(f"{target}: {len(missed)} of {len(cases)} miss by rounding")
    assert not [f"{case.name}: {why}" for case, why in failures_of(list(map(to_rounding_only, missed)))]


def kernels_that_radv_spills(chip, tuned):
    tool = Path(os.environ["PUMICE_LIBRARY"]).parents[1] / "tests/pipelines/make_pipelines"
    drivers = list(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json"))
    if not drivers or not tool.exists():
        pytest.skip("it needs Mesa's RADV, and the build folder")
    variables = {"VK_DRIVER_FILES": str(drivers[0]), "RADV_FORCE_FAMILY": chip, "RADV_DEBUG": "shaderstats,nocache"}
    environment = os.environ | variables | {"VK_INSTANCE_LAYERS": ""}
    done = subprocess.run([tool, *tuned], env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-2000:]
    spills = re.findall(r"Spilled VGPRs: (\d+)", done.stderr)
    assert len(spills) == len(done.stdout.splitlines()) >= len(tuned)
    return [kernel for kernel, count in zip(done.stdout.splitlines(), spills, strict=True) if count != "0"]


@pytest.mark.parametrize("chip", ["navi21", "gfx1100"])
def test_the_tuned_kernels_compile_with_radv_and_spill_nothing(chip, tuned):
    spilling = kernels_that_radv_spills(chip, tuned)
    if spilling and chip == "gfx1100" and all(kernel.endswith("matmul_tiled") for kernel in spilling):
        pytest.xfail("the largest matmul tile needs more than the 128 registers that RADV 22.3 gives it on this chip")
    assert spilling == []
