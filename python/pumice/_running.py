"""`pumice run`: programs from files, with .npy files as their arguments and results."""

import contextlib
import itertools
from collections.abc import Sequence
from ctypes import c_void_p
from pathlib import Path
from typing import NamedTuple

from pumice import _arrays, _extension, _host
from pumice._abi import PumiceError


class Device(NamedTuple):
    executor: str  # Empty for the default.
    number: int


def _require_devices(client: c_void_p, needed: int, subject: str) -> None:
    if needed > (count := _host.device_count(client)):
        raise PumiceError(
            f"{subject} needs {needed} devices, and Pumice found {count}; "
            f"PUMICE_VIRTUAL_DEVICES={needed} makes several of one"
        )


def _written_devices(file: Path) -> int:
    try:
        return int(_extension.analyze([file], "vulkan")["modules"][0]["devices"])
    except PumiceError:
        return 1


def _compile(
    scope: contextlib.ExitStack, client: c_void_p, file: Path, code: bytes, device: int | None
) -> _host.Program:
    """A sharded program runs whole if it can. Else, with no `device`, it gets as many as it is written for."""
    try:
        return _host.Program(scope, client, code, device or 0)
    except PumiceError:
        if device is not None or (partitions := _written_devices(file)) == 1:
            raise
    _require_devices(client, partitions, "the program")
    return _host.Program(scope, client, code, partitions=partitions)


def _load(scope: contextlib.ExitStack, files: Sequence[Path], named: Sequence[Device]) -> list[_host.Program]:
    codes = [file.read_bytes() for file in files]
    if len(files) > 1:
        _extension.check_group(zip(files, codes, strict=True))  # The library knows the files' names only here.
    devices = named or [Device("", number) for number in range(len(files))]
    clients = {executor: _host.create_client(scope, executor) for executor in dict(devices)}
    for executor, number in sorted(devices, reverse=True):
        _require_devices(clients[executor], number + 1, f"{executor}:{number}" if named else "the module group")
    programs = []
    for file, code, (executor, number) in zip(files, codes, devices, strict=True):
        try:
            programs.append(_compile(scope, clients[executor], file, code, number if named or len(files) > 1 else None))
        except PumiceError as error:
            raise PumiceError(f"{file}: {error}") from error
    return programs


def run(files: Sequence[Path], devices: Sequence[Device], inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """The inputs and the outputs are those of the first program, then those of the second, and so on."""
    subject = "the program" if len(files) == 1 else "the module group"
    with contextlib.ExitStack() as scope:
        programs = _load(scope, files, devices)
        parameters = [tensor for program in programs for tensor in program.parameters]
        types = [tensor for program in programs for tensor in program.results]
        if outputs:
            _arrays.check_count("--output", outputs, types, subject)
        _arrays.check_count("--input", inputs, parameters, subject)
        loaded = map(_arrays.load_argument, inputs, parameters)
        results = _host.run_group(programs, [list(itertools.islice(loaded, len(p.parameters))) for p in programs])
    for number, result in enumerate(itertools.chain.from_iterable(results)):
        if outputs:
            _arrays.save_result(outputs[number], result)
        else:
            print(f"result {number}: {types[number]}\n{_arrays.to_portable(result)}")
