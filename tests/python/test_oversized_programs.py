"""Small files that ask for very large kernels or plans."""

import numpy as np
import pytest

from pumice._abi import PumiceError
from support import assert_trees_match, run_program


def test_a_concatenation_of_thousands_is_cut_into_kernels():
    count, part = 13_000, "tensor<1xi32>"
    whole = f"tensor<{count}xi32>"
    picks = np.random.default_rng(0).integers(3, size=count)
    picks = np.resize(picks[:64], count)  # So that most of the kernels are equal.
    operands, types = ", ".join(f"%p{k}" for k in picks), ", ".join([part] * count)
    program = f"""func.func @main(%p0: {part}, %p1: {part}, %p2: {part}) -> {whole} {{
      %r = stablehlo.concatenate {operands}, dim = 0 : ({types}) -> {whole}
      return %r : {whole} }}"""
    assert_trees_match(run_program(program, *np.int32([[0], [1], [2]])), [picks.astype(np.int32)])


def test_reductions_nested_in_a_combiner_are_refused():
    def reduce(depth, source, start):
        a, b, one, many = f"%a{depth}", f"%b{depth}", "tensor<f32>", "tensor<256xf32>"
        inner = f"%r0 = stablehlo.add {a}, {b} : {one}"
        if depth > 1:
            spread = f"%s{depth} = stablehlo.broadcast_in_dim {a}, dims = [] : ({one}) -> {many}"
            inner = f"{spread}\n{reduce(depth - 1, f'%s{depth}', b)}"
        return f"""%r{depth} = stablehlo.reduce({source} init: {start}) across dimensions = [0]
          : ({many}, {one}) -> {one}
          reducer({a}: {one}, {b}: {one}) {{ {inner}\n stablehlo.return %r{depth - 1} : {one} }}"""

    program = f"""func.func @main(%x: tensor<256xf32>, %z: tensor<f32>) -> tensor<f32> {{
      {reduce(6, "%x", "%z")}
      return %r6 : tensor<f32> }}"""
    with pytest.raises(PumiceError, match="its kernel is past the limit"):
        run_program(program, np.zeros(256, np.float32), np.float32(0))


def test_a_huge_factorisation_is_refused_before_it_is_expanded():
    matrix = "tensor<16777216x16777216xf32>"
    program = f"""func.func @main(%x: {matrix}) -> {matrix} {{
      %r = stablehlo.cholesky %x, lower = true : {matrix}
      return %r : {matrix} }}"""
    with pytest.raises(PumiceError, match=r"has 2\^31 elements or more"):
        run_program(program)
