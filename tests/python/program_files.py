"""Programs as files, for the tests that compile kernels for devices that are not here."""

from pathlib import Path

import jax
import jax.numpy as jnp
from jax import lax

from support import import_shared


def array(*shape, dtype=jnp.float32):
    return jax.ShapeDtypeStruct(shape, dtype)


def save(file, function, *arguments):
    file.write_text(jax.jit(function).lower(*arguments).as_text())
    return file


def corpus_programs(folder):
    corpus = import_shared("corpus/run.py")
    cases = corpus.load(Path(corpus.__file__).with_name("cases.zip"))[1]
    for number, case in enumerate(cases):
        (folder / f"{number}.mlirbc").write_bytes(case.program)
    return [folder / f"{number}.mlirbc" for number in range(len(cases))]


def matmul(rows, depth, columns, dtype=jnp.float32, layout="mk,kn", precision=None):
    sizes = {"m": rows, "k": depth, "n": columns}
    operands = [array(*(sizes[axis] for axis in axes), dtype=dtype) for axes in layout.split(",")]
    sums = jnp.int32 if dtype == jnp.int8 else jnp.float32

    def product(a, b, bias):
        return jnp.maximum(jnp.einsum(f"{layout}->mn", a, b, precision=precision, preferred_element_type=sums), bias)

    return product, *operands, array(columns, dtype=sums)


def convolution(lhs, rhs, layout=("NHWC", "HWIO", "NHWC"), groups=1, dtype=jnp.float32):
    def layer(x, w):
        return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, groups))

    return layer, array(*lhs, dtype=dtype), array(*rhs, dtype=dtype)


def recurrent(weights, rows):
    return lax.scan(lambda h, x: (jnp.tanh(weights @ h + x), jax.nn.logsumexp(h)), rows[0], rows)


def refine_rows(table):
    def settle(i, table):
        row = lax.while_loop(lambda row: row.max() > 1, lambda row: row / 2, table[i] + table[i - 1][::-1])
        return table.at[i].set(row)

    return lax.fori_loop(1, len(table), settle, table)


TUNED = {
    "convolution_f16": convolution((32, 28, 28, 128), (3, 3, 128, 128), dtype=jnp.float16),
    "convolution_features_first": convolution((32, 128, 28, 28), (128, 128, 3, 3), ("NCHW", "OIHW", "NCHW")),
    "depthwise": convolution((32, 56, 56, 96), (7, 7, 1, 96), groups=96),
    "matmul_f32": matmul(2048, 1024, 2048, precision="highest"),
    "matmul_default": matmul(2048, 1024, 2048, layout="km,kn"),
    "matmul_f16": matmul(2048, 1024, 2048, jnp.float16),
    "matmul_bf16": matmul(2048, 1024, 2048, jnp.bfloat16, "mk,nk"),
    "matmul_int8": matmul(2048, 1024, 2048, jnp.int8, "mk,nk"),
    "matmul_f8": matmul(2048, 1024, 512, jnp.float8_e4m3fn, "mk,nk"),
    "fft": (jnp.fft.rfft, array(256, 6000)),
    "matmul_one_row": matmul(1, 768, 3072),
    "gelu": (jax.nn.gelu, array(4096, 3072)),
    "softmax": (jax.nn.softmax, array(4096, 1024)),
    "long_softmax": (jax.nn.softmax, array(512, 50257, dtype=jnp.bfloat16)),
    "transpose": (jnp.transpose, array(4096, 1024)),
    "recurrent_loop": (recurrent, array(48, 48), array(10000, 48)),
    "nested_loops": (refine_rows, array(1000, 200)),
    "column_sums": (lambda x: x.sum(0), array(4096, 1024)),
    "scan": (lambda x: lax.cumsum(x, 1), array(256, 4096)),
    "sort": (lambda keys: lax.sort(keys), array(1 << 20, dtype=jnp.int32)),
}


def tuned_programs(folder):
    return [save(folder / f"{name}.mlir", *case) for name, case in TUNED.items()]
