"""Writes the fuzzers' seeds: a folder for each target, made from Pumice's own random programs and tests."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.backend import get_compile_options
from jax.extend.mlir import serialize_portable_artifact
from jax.sharding import AbstractMesh, NamedSharding
from jax.sharding import PartitionSpec as P

from programs import random_program

ROOT = Path(__file__).resolve().parents[2]
RANDOM_PROGRAMS = 150
LONGEST = 12_000  # Bytes. A mutation of a longer text seldom hits anything new.


def sharded_texts() -> Iterator[str]:
    mesh = AbstractMesh((2, 3), ("x", "y"))

    def collectives(x: jax.Array) -> Any:
        x = lax.psum(x, "x") + lax.ppermute(x, "y", [(0, 1), (2, 0)]) * lax.axis_index("y")
        return lax.psum_scatter(lax.all_gather(lax.all_to_all(x, "x", 0, 1, tiled=True), "y"), "y")

    functions: list[Any] = [
        jax.shard_map(collectives, mesh=mesh, in_specs=P("x", "y"), out_specs=P("x", "y")),
        jax.shard_map(lambda x: lax.pmax(x.T @ x, "x"), mesh=mesh, in_specs=P("x"), out_specs=P(), axis_names={"x"}),
        lambda x: lax.with_sharding_constraint(x.reshape(6, -1), NamedSharding(mesh, P("y", P.UNCONSTRAINED))).argmax(
            0
        ),
        lambda x: lax.scan(lambda row, i: (row + x[i], x.at[i].add(row).sum()), x[0], np.arange(3)),
    ]
    array = jax.ShapeDtypeStruct((12, 6), np.float32, sharding=NamedSharding(mesh, P("x", "y")))
    for function in functions:
        yield jax.jit(function).trace(array).lower(lowering_platforms=("cpu",)).as_text()


def texts() -> Iterator[str]:
    for seed in range(RANDOM_PROGRAMS):
        program = random_program(seed)
        with jax.enable_x64(True):
            yield jax.jit(program.run).lower(*program.inputs()).as_text(debug_info=seed % 10 == 0)
    yield from sharded_texts()


def field(number: int, payload: bytes) -> bytes:
    """Of protobuf, with a length of three bytes."""
    size = len(payload)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    shutil.copytree(ROOT / "tests/fuzz/findings", folder, dirs_exist_ok=True)

    def save(target: str, name: object, contents: bytes) -> None:
        (folder / target).mkdir(exist_ok=True)
        (folder / target / f"seed-{name}").write_bytes(contents)

    grids = [(1, 1), (1, 6), (2, 3)]
    options = [get_compile_options(*grid, np.arange(np.prod(grid)).reshape(grid)).SerializeAsString() for grid in grids]
    for number, message in enumerate(options):
        save("options", number, message)
    for number, text in enumerate(text for text in texts() if len(text) < LONGEST):
        bytecode = serialize_portable_artifact(text, "1.12.0", True)
        save("text", number, text.encode())
        save("bytecode", number, bytecode)
        if number % 8 == 0 or "sdy.mesh" in text:
            save("executable", number, field(1, bytecode) + field(2, options["sdy.mesh" in text]))
    for file in (ROOT / "tests/graph/programs").glob("*.mlir*"):
        save("text" if file.suffix == ".mlir" else "bytecode", file.name, file.read_bytes())
    save("executable", "stored", (ROOT / "tests/python/stored/executable-1.bin").read_bytes())


if __name__ == "__main__":
    main()
