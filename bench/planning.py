"""Times reading, analysing and planning at 5,000 and 50,000 instructions, for several shapes of program."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pumice import _extension

SIZES = 5_000, 50_000
T = "tensor<64x64xf32>"


def chain(k: int) -> list[str]:
    return [f"%v{k + 1} = stablehlo.{'tanh' if k % 2 else 'sine'} %v{k} : {T}"]


def layers(k: int) -> list[str]:
    return [
        f"%d{k} = stablehlo.dot %v{k}, %w : ({T}, {T}) -> {T}",
        f"%t{k} = stablehlo.tanh %d{k} : {T}",
        f"%v{k + 1} = stablehlo.add %t{k}, %v{k // 2} : {T}",  # Many values stay live for long.
    ]


def updates(k: int) -> list[str]:
    return [
        f"%i{k} = stablehlo.constant dense<{k % 61}> : tensor<i32>",
        f"%s{k} = stablehlo.slice %v{k} [{k % 59}:{k % 59 + 1}, 0:64] : ({T}) -> tensor<1x64xf32>",
        f"%e{k} = stablehlo.cosine %s{k} : tensor<1x64xf32>",
        f"%v{k + 1} = stablehlo.dynamic_update_slice %v{k}, %e{k}, %i{k}, %i{k}"
        f" : ({T}, tensor<1x64xf32>, tensor<i32>, tensor<i32>) -> {T}",
    ]


def loops(k: int) -> list[str]:
    return [
        f"%v{k + 1}, %n{k} = stablehlo.while(%x = %v{k}, %i = %n) : {T}, tensor<i32> cond {{",
        "%go = stablehlo.compare LT, %i, %m : (tensor<i32>, tensor<i32>) -> tensor<i1>",
        "stablehlo.return %go : tensor<i1> } do {",
        f"%y = stablehlo.dot %x, %w : ({T}, {T}) -> {T}",
        "%j = stablehlo.add %i, %i : tensor<i32>",
        f"stablehlo.return %y, %j : {T}, tensor<i32> }}",
    ]


def fan(k: int) -> list[str]:
    return [
        f"%c{k} = stablehlo.constant dense<{k}.5> : {T}",
        f"%p{k} = stablehlo.multiply %w, %c{k} : {T}",
        f"%d{k} = stablehlo.dot %p{k}, %v0 : ({T}, {T}) -> {T}",
        f"%v{k + 1} = stablehlo.maximum %d{k}, %v{k} : {T}",
    ]


def program(unit: Callable[[int], list[str]], instructions: int) -> str:
    count = instructions // len(unit(0))
    lines = [line for k in range(count) for line in unit(k)]
    head = f"func.func @main(%v0: {T}, %w: {T}, %n: tensor<i32>, %m: tensor<i32>) -> {T} {{"
    return "\n".join([head, *lines, f"return %v{count} : {T}", "}"])


def seconds(text: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "program.mlir"
        file.write_text(text)
        start = time.process_time()
        _extension.analyze([file], "vulkan")
        return time.process_time() - start


def main() -> None:
    for unit in chain, layers, updates, loops, fan:
        texts = [program(unit, size) for size in SIZES]
        # The sizes take turns, so that a change in the machine's speed reaches both.
        rounds = [[seconds(text) for text in texts] for _ in range(3)]
        small, large = map(statistics.median, zip(*rounds, strict=True))
        print(f"{unit.__name__}: {small:.2f} s, {large:.2f} s, {large / small:.1f} times as long", flush=True)


if __name__ == "__main__":
    main()
