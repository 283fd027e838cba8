"""Lists what programs may rely on, a fact to a line. Run it to add what is new to stored/surface.txt."""

import argparse
import inspect
import re
import subprocess
import tempfile
from pathlib import Path

import pumice
from pumice import cli

ROOT = Path(__file__).resolve().parents[2]
HEADER = ROOT / "plugin_api/include/pumice_extension.h"
STORED = Path(__file__).with_name("stored") / "surface.txt"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def field_name(declaration):
    return (re.search(r"\(\*(\w+)\)", declaration) or re.search(r"(\w+)\s*$", declaration))[1]


def evaluate_in_c(expressions):
    prints = "".join(f'printf("%ld\\n", (long)({expression}));\n' for expression in expressions)
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "facts.c"), Path(folder, "facts")
        source.write_text(f'#include <stdio.h>\n#include "{HEADER}"\nint main(void) {{\n{prints}}}\n')
        output_of("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", source, "-o", program)
        return dict(zip(expressions, map(int, output_of(program).split()), strict=True))


def c_facts():
    """A struct's size is no fact, as it may grow at its end."""
    source = output_of("cc", "-std=c99", "-E", "-P", HEADER)
    constants = evaluate_in_c([*re.findall(r"(PJRT_\w+) = \d+", source), "PJRT_API_MAJOR", "PUMICE_EXTENSION_TYPE"])
    yield from (f"constant {name} {value}" for name, value in constants.items())
    structs = re.findall(r"struct ((?:PJRT|Pumice|PLUGIN)_\w+) \{(.*?)\}", source, re.DOTALL)
    fields = [(struct, field_name(field)) for struct, body in structs for field in body.split(";")[:-1]]
    fields = [(struct, field) for struct, field in fields if field not in ("struct_size", "extension_start")]
    offsets = evaluate_in_c([f"offsetof(struct {struct}, {field})" for struct, field in fields]).values()
    sizes = evaluate_in_c([f"sizeof(((struct {struct}*)0)->{field})" for struct, field in fields]).values()
    for (struct, field), offset, size in zip(fields, offsets, sizes, strict=True):
        yield f"field {struct}.{field} {offset} {size}"
    symbols = output_of("nm", "-D", "--defined-only", "--format=just-symbols", pumice.library_path())
    yield from (f"symbol {symbol}" for symbol in symbols.split())


def python_facts(path, value):
    yield f"python {path}"
    if inspect.isclass(value):
        for name in dir(value):
            if not name.startswith("_"):
                yield from python_facts(f"{path}.{name}", getattr(value, name))
    elif callable(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            is_keyword = parameter.kind in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
            yield f"python {path}({parameter.replace(annotation=parameter.empty)}) {'keyword' if is_keyword else place}"


def command_facts(path, parser):
    yield f"command {path}"
    for action in parser._actions:
        yield from (f"command {path} {flag}" for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, command in action.choices.items():
                yield from command_facts(f"{path} {name}", command)


def facts():
    python = (fact for name in pumice.__all__ for fact in python_facts(f"pumice.{name}", getattr(pumice, name)))
    variables = re.findall(r"^\| `(PUMICE_[A-Z_]+)", (ROOT / "docs/usage.md").read_text(), re.MULTILINE)
    return {*c_facts(), *python, *command_facts("pumice", cli._parser()), *(f"variable {name}" for name in variables)}


def stored_facts():
    return set(STORED.read_text().splitlines())


if __name__ == "__main__":
    STORED.write_text("".join(f"{fact}\n" for fact in sorted(stored_facts() | facts())))
