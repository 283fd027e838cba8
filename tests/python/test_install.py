"""Installing as a user does."""

import os
import subprocess
import sys
import zipfile

import pytest

from support import ROOT


def test_missing_system_packages_are_named(tmp_path):
    hide_headers = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, *hide_headers]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode != 0
    assert "apt-get install libfmt-dev" in result.stderr


@pytest.mark.long
def test_the_last_commit_installs_and_runs_from_another_folder(tmp_path):
    ours = ("PYTHONPATH", "PUMICE_LIBRARY")
    environment = {name: value for name, value in os.environ.items() if name not in ours}

    def run(*command):
        options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 3600}
        return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout

    programs = tmp_path / "venv/bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", f"git+{ROOT.as_uri()}")
    assert run(programs / "python", "-c", "import pumice; print(pumice.library_path())").startswith(str(tmp_path))
    assert run(programs / "pumice", "devices").strip()
    assert "vs cpu" in run(programs / "pumice", "bench", "gpt2_token", "--scale=tiny", "--samples=1")
    output = run(programs / "python", ROOT / "examples/gpt2.py", "--tiny", "--compare")
    print(output)  # For the check of the validation layer's reports.
    assert f"== {environment['JAX_PLATFORMS'].split(',')[0]}:" in output
    assert "The tokens equal" in output


@pytest.mark.long
def test_the_wheel_is_small_and_needs_only_a_driver(tmp_path):
    subprocess.run([ROOT / "dev", "wheel"], check=True, timeout=3600)
    wheel = max((ROOT / "build/dist").glob("*.whl"), key=os.path.getmtime)
    assert wheel.stat().st_size <= 15e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    assert (tmp_path / "pumice/licences/glslang-dev.txt").exists()

    environment = os.environ | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    del environment["PUMICE_LIBRARY"]

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True, timeout=600)

    needed = [line.split()[::2] for line in run("ldd", tmp_path / "pumice/libpumice.so").splitlines() if "=>" in line]
    outside = {name.split(".")[0] for name, path in needed if not path.startswith(str(tmp_path))}
    assert outside <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}
    assert not any(name.startswith("libglslang.so") for name, _ in needed)
    output = run(sys.executable, ROOT / "examples/gpt2.py", "--tiny", "--compare")
    print(output)
    assert "The tokens equal" in output
