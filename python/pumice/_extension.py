"""Pumice's extension of PJRT, as plugin_api/include/pumice_extension.h declares it."""

import contextlib
import ctypes
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from pumice import _abi

Report = dict[str, Any]

_EXTENSION_TYPE = 0x50554D49


class _Table(ctypes.Structure):
    _fields_ = (
        ("base", _abi.ExtensionBase),
        ("version", c_int),
        *((name, c_void_p) for name in ("Devices", "Analyze", "WriteKernels", "Describe")),
        *((name, c_void_p) for name in ("CounterCount", "ProfileData", "ExecuteProfiled", "PrintProfile")),
        *((name, c_void_p) for name in ("BeginCapture", "EndCapture", "Handover", "Transfers")),
        *((name, c_void_p) for name in ("AwaitCallbacks", "StopCallbacks")),
        *((name, c_void_p) for name in ("CheckGroup", "BeginGroup", "EndGroup")),
    )


class _Report(ctypes.Structure):
    _fields_ = (
        ("json", c_void_p),
        ("json_size", c_size_t),
        ("storage", c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, c_void_p)),
    )


def _function(name: str) -> int:
    return int(getattr(_Table.from_address(_abi.find_extension(_EXTENSION_TYPE)), name))


def _call(name: str, /, **fields: Any) -> Report:
    report = _abi.invoke(_function(name), _abi.struct(report=_Report(), **fields)).report
    text = ctypes.string_at(report.json, report.json_size)
    report.deleter(report.storage)
    return dict(json.loads(text))


def _string(text: str | Path) -> c_char_p:
    return c_char_p(os.fsencode(text))


def _program(name: str | Path, code: bytes) -> Any:
    return _abi.struct(name=_string(name), code=c_char_p(code), code_size=c_size_t(len(code)))


def _listed(programs: Sequence[Any]) -> dict[str, Any]:
    addresses = _abi.array(c_void_p, [ctypes.addressof(program) for program in programs])
    return {"programs": addresses, "num_programs": c_size_t(len(programs))}


def devices() -> Report:
    return _call("Devices")


def analyze(files: Sequence[Path], target: str) -> Report:
    programs = [_program(file, file.read_bytes()) for file in files]
    return _call("Analyze", **_listed(programs), target=_string(target))


def write_kernels(file: Path, target: str, directory: Path) -> Report:
    program = ctypes.pointer(_program(file, file.read_bytes()))
    return _call("WriteKernels", program=program, target=_string(target), directory=_string(directory))


def describe(executable: c_void_p) -> Report:
    return _call("Describe", executable=executable)


@contextlib.contextmanager
def capture() -> Iterator[list[Report]]:
    """Profiles the programs that this thread runs in the block. The list has their documents once it ends."""
    documents: list[Report] = []
    _abi.invoke(_function("BeginCapture"), _abi.struct())
    try:
        yield documents
    finally:
        documents += _call("EndCapture")["profiles"]


def check_group(named_codes: Iterable[tuple[str | Path, bytes]]) -> None:
    programs = [_program(name, code) for name, code in named_codes]
    _abi.invoke(_function("CheckGroup"), _abi.struct(**_listed(programs)))


@contextlib.contextmanager
def group() -> Iterator[None]:
    """The programs with channels that this thread executes in the block form a group, which runs when it ends."""
    _abi.invoke(_function("BeginGroup"), _abi.struct())
    try:
        yield
    except BaseException:
        with contextlib.suppress(_abi.PumiceError):  # It refuses what has started, as the rest is missing.
            _abi.invoke(_function("EndGroup"), _abi.struct())
        raise
    _abi.invoke(_function("EndGroup"), _abi.struct())


def handover(placeholder: int | None) -> Report:
    return _call("Handover", placeholder=c_void_p(placeholder))


def await_callbacks(milliseconds: int) -> bool:
    args = _abi.struct(milliseconds=c_int64(milliseconds), have_ended=c_bool())
    return bool(_abi.invoke(_function("AwaitCallbacks"), args).have_ended)


def stop_callbacks() -> None:
    _abi.invoke(_function("StopCallbacks"), _abi.struct())


def transfers() -> Report:
    return _call("Transfers")
