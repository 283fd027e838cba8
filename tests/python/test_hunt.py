"""A seeded share of tools/hunt's random programs, for each size of subgroup that lavapipe has."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

COUNT = 70
SYSTEM_LAVAPIPE = ":".join(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")))


@pytest.mark.parametrize("vector_bits", [128, 256, 512])
def test_random_programs_give_the_cpus_results(vector_bits):
    command = [sys.executable, ROOT / "tools/hunt/hunt.py", str(vector_bits), str(COUNT)]
    environment = os.environ | {"LP_NATIVE_VECTOR_WIDTH": str(vector_bits), "GALLIVM_PERF": "nopt"}
    if vector_bits == 512:  # At this width, lavapipe 26.2 overruns its own stack where it packs halves of words.
        environment["VK_DRIVER_FILES"] = SYSTEM_LAVAPIPE
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, timeout=1500).stdout
    assert output == f"{COUNT} programs, 0 wrong\n"


def test_a_wrong_program_is_cut_down_to_its_faulty_step(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/hunt")
    from programs import Program, Step, shrunk

    program = Program(0, 1024, (Step("pad", 1), Step("scan", 2, (Step("sort", 3), Step("dot", 4))), Step("bits", 5)))
    assert shrunk(program, lambda smaller: "sort" in repr(smaller)) == Program(0, 4, (Step("sort", 3),))
