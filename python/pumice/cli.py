"""The `pumice` command."""

import argparse
import json
import re
import signal
import sys
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from pumice import _extension, _group_tables, _memory_tables, _profile_tables, _running, _tables
from pumice._abi import PumiceError
from pumice._pages import memory as memory_page
from pumice._pages import profile as profile_page
from pumice._profile_data import load_comparable
from pumice._text import printable


def _feature_text(name: str, value: Any) -> str:
    if name.endswith("_bytes"):
        return decimal(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (", ".join(value) or "none") if isinstance(value, list) else str(value)


def _show_devices(_: argparse.Namespace) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    executors = _extension.devices()["executors"]
    for executor in executors:
        if executor["problem"]:
            console.print(f"{executor['name']}: {executor['problem']}", style="yellow", soft_wrap=True)
        for device in executor["devices"]:
            kind = "GPU" if device["is_gpu"] else "runs on the CPU"
            console.print(f"{executor['name']}: {device['name']} ({kind})", style="bold", soft_wrap=True)
            if device["problem"]:
                console.print(f"  cannot be used: {device['problem']}", style="yellow", soft_wrap=True)
                continue
            features = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
            for name, value in device["features"].items():
                features.add_row(name.removesuffix("_bytes").replace("_", " "), _feature_text(name, value))
            for note in device["notes"]:
                features.add_row("note", note)
            console.print(features)
    if all(device["problem"] for executor in executors for device in executor["devices"]):
        raise PumiceError("no device can be used")


def _run(options: argparse.Namespace) -> None:
    if options.device and len(options.device) != len(options.files):
        options.refuse(f"--device needs one device for each of the {len(options.files)} file(s)")
    if len(set(options.device)) < len(options.device):
        options.refuse("each program needs a device of its own")
    _running.run(options.files, options.device, options.input, options.output)


def _analyze(options: argparse.Namespace) -> None:
    report = _extension.analyze(options.files, options.target)
    titles = [f"{file} for {options.target}" for file in options.files]
    if options.html:
        options.html.write_text(memory_page.page(titles, report["modules"]), encoding="utf-8")
    if options.json:
        print(json.dumps(report, indent=2))
        return
    texts = []
    for file, module in zip(options.files, report["modules"], strict=True):
        heading = [f"{file}: {module['name']} for {options.target}"]
        heading += [f"  {label:<12} {text}" for label, text in _memory_tables.summary(module)]
        if module["devices"] > 1:
            heading.append(f"  {'devices':<12} {module['devices']}; the figures are those of each")
        tables = [_group_tables.gathered(module), *_memory_tables.tables(module)]
        texts.append(_tables.as_text(heading, tables, options.rows))
    if report["channels"]:
        texts.append(_group_tables.as_text(report, options.files, options.rows))
    print(*texts, sep="\n\n")


def _show_profile(options: argparse.Namespace) -> None:
    profiles = load_comparable([options.file, *filter(None, [options.other])])
    if options.html:
        options.html.write_text(profile_page.page(profiles), encoding="utf-8")
    print(_profile_tables.as_text(profiles, options.rows))


def _compile(options: argparse.Namespace) -> None:
    for name in _extension.write_kernels(options.file, options.target, options.output)["files"]:
        print(options.output / name)


def _bench(options: argparse.Namespace) -> None:
    from pumice._bench import command  # It imports JAX, which the other commands do without.

    command.run(options)


def _positive(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= 10**6):
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 1000000")
    return int(text)


def _device(text: str) -> _running.Device:
    if not (match := re.fullmatch(r"(?:pumice_)?(cuda|vulkan):([0-9]{1,6})", text)):
        raise argparse.ArgumentTypeError(f"{text} is not a device such as vulkan:0 or cuda:1; put the files first")
    return _running.Device(match[1], int(match[2]))


def _page_path(text: str) -> Path:
    """In `pumice profile A.json --html B.json`, the page must not take the place of a profile."""
    if not text.endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"{text} does not end in .html; put the inputs before --html")
    return Path(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pumice", description="Runs and inspects StableHLO programs on any GPU.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    program_help = "StableHLO, as text or bytecode"

    def add(name: str, action: object, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(action=action, refuse=command.error)
        return command

    add("devices", _show_devices, "list each device and its features, or why it cannot be used")

    run = add("run", _run, "run a program, or several as a module group, each on a device of its own")
    run.add_argument("files", nargs="+", type=Path, metavar="FILE", help=program_help)
    for flags, summary in (
        (("-i", "--input"), "a .npy file for each argument, in order"),
        (("-o", "--output"), "a .npy file for each result (default: print them)"),
    ):
        run.add_argument(*flags, nargs="+", action="extend", default=[], type=Path, metavar="NPY", help=summary)
    summary = "one for each program, such as cuda:0 or vulkan:1 (default: the first ones)"
    run.add_argument("--device", nargs="+", action="extend", default=[], type=_device, metavar="DEVICE", help=summary)

    analyze = add("analyze", _analyze, "explain programs' kernels, copies, memory and channels; needs no device")
    analyze.add_argument("files", nargs="+", type=Path, metavar="FILE", help=program_help)
    analyze.add_argument("--json", action="store_true", help="print the whole report as JSON")

    compile_ = add("compile", _compile, "write a program's kernels, as source and binaries; needs no device")
    compile_.add_argument("file", type=Path, metavar="FILE", help=program_help)
    compile_.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write to")

    profile = add("profile", _show_profile, "print a saved profile, or compare two; needs no device")
    profile.add_argument("file", type=Path, metavar="A", help="JSON from Profile.save or PUMICE_PROFILE")
    profile.add_argument("other", nargs="?", type=Path, metavar="B", help="another profile of the same program")

    for command, page in ((analyze, "memory.html"), (profile, "profile.html")):
        summary = f"also write a self-contained page (default: {page})"
        command.add_argument("--html", nargs="?", const=Path(page), type=_page_path, metavar="FILE", help=summary)
        summary = "the most rows of a table to print (default: %(default)s)"
        command.add_argument("--rows", type=_positive, default=_tables.SHOWN_ROWS, metavar="N", help=summary)

    bench = add("bench", _bench, "check and time a suite on every device, on XLA's back ends and on IREE")
    bench.add_argument("cases", nargs="*", metavar="CASE", help="a name, or a pattern like '*_f16' (default: all)")
    scales = ("tiny", "default", "large")
    bench.add_argument("--scale", choices=scales, default="default", help="matmuls of side 32, 1024 or 4096")
    bench.add_argument("--samples", type=_positive, default=7, metavar="N", help="per case and device (default: 7)")
    bench.add_argument("--timeout", type=_positive, default=300, metavar="S", help="seconds per step (default: 300)")
    bench.add_argument("--program", type=Path, metavar="FILE", help=f"time your own {program_help}")
    bench.add_argument("-i", "--input", nargs="+", type=Path, metavar="NPY", help="its arguments (default: random)")
    bench.add_argument("--merge", nargs="+", type=Path, metavar="JSON", help="show saved results together")
    bench.add_argument("--json", type=Path, metavar="FILE", help="save every sample, after each case")
    bench.add_argument("--chart", type=Path, metavar="SVG", help="draw a chart, after each case")

    for command in (analyze, compile_):
        command.add_argument("--target", default="vulkan", metavar="T", help="the kind of device (default: vulkan)")
    return parser


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return "; ".join(str(error).splitlines()) or type(error).__name__


def main() -> int:
    """Runs the command line, and returns the exit status."""
    # Python's handlers would wait for the device before they saw Ctrl-C, and report a closed pipe as an error.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    options = _parser().parse_args()
    try:
        options.action(options)
    except (PumiceError, OSError, MemoryError) as error:
        print(f"pumice: {printable(_explain(error))}", file=sys.stderr)
        return 1
    return 0
