"""The C headers and the Python tables against the measured layout of PJRT, and the surface against the released one."""

import json
import re

import pytest

import pumice
import surface
from pumice import _abi, _arrays
from support import ROOT
from surface import HEADER, evaluate_in_c, field_name, output_of

LAYOUT = ROOT.parent / "shared/pjrt-layout.json"
# C99 has no anonymous unions, so this one has a name, and all its members have one offset.
RENAMED = {("PJRT_NamedValue", "value"): "int64_value"}


@pytest.fixture(scope="module")
def layout():
    if not LAYOUT.is_file():
        pytest.skip(f"{LAYOUT} is absent: it is not part of the repository")
    return json.loads(LAYOUT.read_text())


def test_header_is_c99_with_pjrts_offsets_and_values(layout):
    source = output_of("cc", "-std=c99", "-E", "-P", HEADER)
    expected = {name: layout["enums"][name] for name in re.findall(r"(PJRT_\w+) = \d+", source)}
    for name, body in re.findall(r"struct (PJRT_\w+) \{(.*?)\}", source, re.DOTALL):
        struct = layout["structs"][name]
        for field in map(field_name, body.split(";")[:-1]):
            expected[f"offsetof(struct {name}, {field})"] = struct["offsets"][RENAMED.get((name, field), field)]
        expected[f"sizeof(struct {name}) <= {struct['sizeof']}"] = 1
    assert len(expected) > 700

    assert evaluate_in_c(expected) == expected


def test_python_has_pjrts_slots_and_type_numbers(layout):
    offsets = layout["structs"]["PJRT_Api"]["offsets"]
    assert {name: offsets[f"PJRT_{name}"] for name in _abi.SLOT_OFFSETS} == _abi.SLOT_OFFSETS
    irregular = {"i1": "PRED", "complex<f32>": "C64", "complex<f64>": "C128"}
    for name, (number, _) in _arrays.ELEMENT_TYPES.items():
        spelling = irregular.get(name, name.replace("ui", "u").replace("i", "s").upper())
        assert layout["enums"][f"PJRT_Buffer_Type_{spelling}"] == number


def test_library_exports_one_symbol():
    assert output_of("nm", "-D", "--defined-only", "--format=just-symbols", pumice.library_path()) == "GetPjrtApi\n"


def test_all_that_was_released_still_holds_and_all_that_is_new_is_recorded():
    released, current = surface.stored_facts(), surface.facts()
    assert sorted(released - current) == [], "programs may rely on these"
    assert sorted(current - released) == [], "run tests/python/surface.py to release these"


@pytest.mark.parametrize(
    "language", [["cc", "-xc", "-std=c99"], ["c++", "-xc++", "-std=c++11"], ["c++", "-xc++", "-std=c++20"]]
)
@pytest.mark.parametrize("header", sorted(HEADER.parent.glob("*.h")), ids=lambda header: header.name)
def test_each_header_compiles_alone(header, language):
    assert output_of(*language, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", header) == ""
