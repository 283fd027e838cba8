"""What `pumice bench` does with its options."""

import argparse
import codecs
import contextlib
import datetime
import fnmatch
import os
import platform
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import jax
from rich.console import Console
from rich.text import Text

from pumice import _arrays, _extension, _tables, _text
from pumice._abi import PumiceError
from pumice._bench import chart, table
from pumice._bench.cases import CASES, UserProgram
from pumice._bench.results import Results, Run, merge
from pumice._bench.suite import ALL_PLATFORMS, Suite

MEMORY = "memory"
NAMES = [MEMORY, *CASES]  # A device's peak cannot be reset, so memory is measured first.


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(_text.printable(line), flush=True)


def _save(results: Results, options: argparse.Namespace) -> None:
    if options.json:
        results.save(options.json)
    if options.chart:
        options.chart.write_text(chart.svg(results), encoding="utf-8")


def _user_program(file: Path, inputs: list[Path]) -> UserProgram:
    (module,) = _extension.analyze([file], "vulkan")["modules"]
    parameters = [_arrays.TensorType(**entry) for entry in module["parameters"]]
    arrays = _arrays.load_arguments(inputs, parameters) if inputs else None
    code = file.read_bytes().removeprefix(codecs.BOM_UTF8)  # Pumice's reader skips it, and JAX's does not.
    return UserProgram(file.name, code, parameters, arrays)


def _chosen_names(options: argparse.Namespace) -> list[str]:
    names = []
    for pattern in options.cases or ([] if options.program else ["*"]):
        if not (matches := fnmatch.filter(NAMES, pattern)):
            options.refuse(f"no case is named {pattern}; there are {', '.join(NAMES)}")
        names += matches
    return list(dict.fromkeys(names))


def _merge(options: argparse.Namespace) -> None:
    results = merge(options.merge)
    _save(results, options)
    for number, run in enumerate(results.runs, 1):
        _print([f"Run #{number}", *table.heading(run), *table.memory_lines(run.memory), "", table.header(run)])
        _print([*(line for case in run.cases for line in table.case_lines(run, case)), *table.mean_lines(run), ""])
    if len(results.runs) > 1:
        print(_tables.as_text([], [table.across_runs(results)]).lstrip())


def _measure(options: argparse.Namespace, scope: contextlib.ExitStack, show: Callable[[str], None]) -> None:
    names = _chosen_names(options)
    cases: list[str | UserProgram] = [name for name in names if name != MEMORY]
    cases += [_user_program(options.program, options.input)] if options.program else []
    for file in filter(None, (options.json, options.chart)):
        file.open("a").close()  # Fails now, and not after minutes of measuring.

    stage = ""
    scratch = Path(scope.enter_context(tempfile.TemporaryDirectory(prefix="pumice-bench-")))
    suite = Suite(options.scale, options.samples, options.timeout, scratch, lambda step: show(stage + step))
    scope.callback(suite.close)
    asked = list(dict.fromkeys(filter(None, os.environ.get("JAX_PLATFORMS", "").split(","))))
    devices, problems = suite.open(asked or ALL_PLATFORMS)
    started = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    system = f"{platform.system()} {platform.machine()}"
    run = Run(started, system, os.cpu_count() or 1, jax.__version__, options.scale, devices)
    _print(table.heading(run))
    if asked:
        _print(f"  {name} FAILED: {problem}" for name, problem in problems.items())
    elif problems:
        _print([f"  not found: {', '.join(problems)}. Name one in JAX_PLATFORMS to see why"])
    if not devices:
        raise PumiceError("no device can be used")

    if MEMORY in names:
        run.memory = suite.memory()
        _save(Results([run]), options)
        _print(["", *table.memory_lines(run.memory)])
    if cases:
        _print(["", table.header(run)])
    for number, case in enumerate(cases, 1):
        stage = f"[{number}/{len(cases)}] {case if isinstance(case, str) else case.name}: "
        run.cases.append(suite.measure(case))
        _save(Results([run]), options)
        _print(table.case_lines(run, run.cases[-1]))
    _print(table.mean_lines(run))
    if failures := run.failures + (len(problems) if asked else 0):
        raise PumiceError(f"{failures} failure(s), marked FAILED above")


def run(options: argparse.Namespace) -> None:
    if options.input and not options.program:
        options.refuse("--input needs --program")
    if options.merge:
        if options.cases or options.program:
            options.refuse("--merge measures nothing, and takes no CASE or --program")
        _merge(options)
        return
    # This process waits for no device, and has others to end. A dead one's pipe must not end it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    try:
        with contextlib.ExitStack() as scope:
            status = scope.enter_context(Console(soft_wrap=True).status(""))  # Drawn only on a terminal.
            _measure(options, scope, lambda step: status.update(Text(_text.printable(step))))
    except KeyboardInterrupt:
        sys.exit("pumice: interrupted; the cases shown above are saved" if options.json else "pumice: interrupted")
