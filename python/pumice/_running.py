"""`pumice run`: programs from files, with .npy files as their arguments and results."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pumice import _arrays, _extension, _host
from pumice._abi import PumiceError


class Device(NamedTuple):
    executor: str  # Empty for the default.
    number: int


def _load(scope: contextlib.ExitStack, files: Sequence[Path], devices: Sequence[Device]) -> list[_host.Program]:
    codes = [file.read_bytes() for file in files]
    if len(files) > 1:
        _extension.check_group(zip(files, codes, strict=True))  # The library knows the files' names only here.
    clients = {executor: _host.create_client(scope, executor) for executor in dict(devices)}
    for executor, client in clients.items():
        needed = 1 + max(device.number for device in devices if device.executor == executor)
        if needed > (count := _host.device_count(client)):
            subject = f"{executor}:{needed - 1}" if executor else "the module group"
            raise PumiceError(
                f"{subject} needs {needed} devices, and Pumice found {count}; "
                f"PUMICE_VIRTUAL_DEVICES={needed} makes several of one"
            )
    programs = []
    for file, code, device in zip(files, codes, devices, strict=True):
        try:
            programs.append(_host.Program(scope, clients[device.executor], code, device.number))
        except PumiceError as error:
            raise PumiceError(f"{file}: {error}") from error
    return programs


def run(files: Sequence[Path], devices: Sequence[Device], inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """The inputs and the outputs are those of the first program, then those of the second, and so on."""
    subject = "the program" if len(files) == 1 else "the module group"
    with contextlib.ExitStack() as scope:
        programs = _load(scope, files, devices or [Device("", number) for number in range(len(files))])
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
