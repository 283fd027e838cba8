"""The steps of a random program. Each draws its operands and its attributes, and gives its results."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from arrays import COMPLEX, FLOATS, INTEGERS, NARROW, NUMBERS, SMALL, TYPES, Array, Draw, converted, tamed

Operation = Callable[[Draw], list[Array]]
OPERATIONS: dict[str, Operation] = {}
REALS = INTEGERS + FLOATS
INDICES = ["int32", "int32", "int8", "uint8", "int16", "uint32", "int64"]


class Rounded(Array):
    """A result that depends on the order of summation or on a library. It is compared loosely, and never used."""

    @property
    def is_exact(self) -> bool:
        return False


def operation(function: Operation) -> Operation:
    OPERATIONS[function.__name__] = function
    return function


# Elementwise


@operation
def arithmetic(draw: Draw) -> list[Array]:
    a = draw.array(NUMBERS)
    b = draw.like(a) if draw.random() < 0.8 else Array(jnp.full(a.shape, draw.choice([0, 1, 2]), a.type))
    function = draw.choice([lax.add, lax.sub, lax.mul])
    return [Array(function(a.value, b.value), a.bound * b.bound if function is lax.mul else a.bound + b.bound)]


@operation
def ordering(draw: Draw) -> list[Array]:
    a = draw.array(REALS)
    b, c = draw.like(a), draw.like(a)
    functions: list[Any] = [lax.min, lax.max, lax.lt, lax.ge, lax.eq, lax.ne, lambda x, y: lax.clamp(y, x, c.value)]
    return [Array(draw.choice(functions)(a.value, b.value), max(a.bound, b.bound, c.bound))]


@operation
def select(draw: Draw) -> list[Array]:
    a = draw.array()
    b = draw.like(a)
    return [
        Array(
            lax.select(draw.array(["bool"], draw.choice([a.shape, ()])).value, a.value, b.value), max(a.bound, b.bound)
        )
    ]


@operation
def bits(draw: Draw) -> list[Array]:
    a = draw.array(INTEGERS)
    if draw.random() < 0.25:
        return [Array(draw.choice([lax.bitwise_not, lax.population_count, lax.clz, lax.neg, lax.sign])(a.value))]
    shifts = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
    function = draw.choice([lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.div, lax.rem, *shifts])
    return [Array(function(a.value, draw.like(a).value))]


@operation
def rounding(draw: Draw) -> list[Array]:
    a = draw.array(FLOATS)
    functions: list[Any] = [lax.floor, lax.ceil, lax.round, jnp.rint, lax.sign, lambda x: lax.rem(4 * x, x * 0 + 3)]
    functions += [lambda x: abs(4 * x), lambda x: -4 * x, lambda x: lax.floor(lax.reduce_precision(x, 5, 1))]
    return [Array(draw.choice(functions)(a.value / 4), 2 * a.bound)]


@operation
def maths(draw: Draw) -> list[Array]:
    x = tamed(draw.array(FLOATS)).value / 4
    functions: list[Any] = [lax.exp, lax.expm1, lax.tanh, lax.sin, lax.cos, lax.tan, lax.logistic, lax.cbrt, lax.erf]
    functions += [lambda x, f=f: f(x + 2) for f in (lax.log, lax.log1p, lax.sqrt, lax.rsqrt, lambda y: x / y)]
    functions += [lambda x: lax.pow(x + 2, x), lambda x: lax.atan2(x, x + 2)]
    return [Rounded(draw.choice(functions)(x))]


@operation
def complex_parts(draw: Draw) -> list[Array]:
    z = draw.array(COMPLEX)
    x = z.value
    return [
        draw.choice([Array(x.real, z.bound), Array(x.conj(), z.bound), Array(lax.complex(x.imag, x.real), z.bound)])
    ]


@operation
def convert(draw: Draw) -> list[Array]:
    a = draw.array()
    if a.type in FLOATS and draw.random() < 0.4:
        a = Array(abs(tamed(a).value).astype(draw.choice(NARROW)).astype(a.type))
    return [converted(a, draw.choice(TYPES))]


@operation
def bitcast(draw: Draw) -> list[Array]:
    x, kind = draw.array(INTEGERS).value, jnp.dtype(draw.choice(INTEGERS))
    if kind.itemsize > x.dtype.itemsize:
        x = draw.array([str(x.dtype)], (*x.shape[:2], kind.itemsize // x.dtype.itemsize)).value
    return [Array(lax.bitcast_convert_type(x, kind))]


@operation
def iota(draw: Draw) -> list[Array]:
    shape = draw.array(least_rank=1).shape
    return [
        Array(
            lax.broadcasted_iota(draw.choice(["int32", "uint32", "float32"]), shape, draw.randrange(len(shape))),
            max(shape),
        )
    ]


@operation
def random_bits(draw: Draw) -> list[Array]:
    key = jax.random.wrap_key_data(draw.array(["uint32"], (2,)).value)
    return [Array(jax.random.bits(key, draw.shape(), draw.choice(["uint8", "uint32"])))]


# Movers


def moved(function: Callable[[Draw, jax.Array], jax.Array]) -> None:
    def step(draw: Draw) -> list[Array]:
        a = draw.array(least_rank=1)
        return [Array(function(draw, a.value), a.bound)]

    OPERATIONS[function.__name__] = step


@moved
def transpose(draw: Draw, x: jax.Array) -> jax.Array:
    return x.transpose(draw.sample(range(x.ndim), x.ndim))


@moved
def reshape(draw: Draw, x: jax.Array) -> jax.Array:
    sizes, left = [], x.size
    for _ in range(draw.randint(0, 3)):
        sizes.append(draw.choice([d for d in range(1, 40) if left % d == 0]))
        left //= sizes[-1]
    return x.reshape(draw.sample([*sizes, left], len(sizes) + 1))


@moved
def broadcast(draw: Draw, x: jax.Array) -> jax.Array:
    axis = draw.randint(0, x.ndim)
    return jnp.repeat(jnp.expand_dims(x, axis), draw.size(draw.most_elements // max(x.size, 1)), axis)


@moved
def reverse(draw: Draw, x: jax.Array) -> jax.Array:
    return lax.rev(x, draw.subset(x.ndim, 1))


@moved
def strided_slice(draw: Draw, x: jax.Array) -> jax.Array:
    starts = [draw.randint(0, size // 2) for size in x.shape]
    limits = [size - draw.randint(0, size // 3) for size in x.shape]
    return lax.slice(x, starts, limits, [draw.choice([1, 1, 2, 3]) for _ in starts])


@moved
def barrier(_: Draw, x: jax.Array) -> jax.Array:
    kept: jax.Array = lax.optimization_barrier(x)
    return kept


@operation
def pad(draw: Draw) -> list[Array]:
    a = draw.array(least_rank=1)
    widths = [(draw.randint(-(n // 2), 3), draw.randint(-(n // 2), 3), draw.choice([0, 0, 0, 1])) for n in a.shape]
    fill = draw.like(a, ())
    return [Array(lax.pad(a.value, fill.value, widths), max(a.bound, fill.bound))]


@operation
def concatenate(draw: Draw) -> list[Array]:
    a = draw.array(least_rank=1)
    axis = draw.randrange(len(a.shape))
    sizes = [draw.choice([a.shape[axis], draw.size(5)]) for _ in range(draw.randint(1, 3))]
    parts = [a, *(draw.like(a, (*a.shape[:axis], size, *a.shape[axis + 1 :])) for size in sizes)]
    return [Array(lax.concatenate([part.value for part in parts], axis), max(part.bound for part in parts))]


@operation
def dynamic_window(draw: Draw) -> list[Array]:
    a = draw.array(least_rank=1)
    kind = draw.choice(["int32", "uint32", "int64"])
    starts = [draw.array([kind], ()).value for _ in a.shape]
    sizes = [draw.choice([size, draw.randint(min(size, 1), size)]) for size in a.shape]
    if draw.random() < 0.4:
        return [Array(lax.dynamic_slice(a.value, starts, sizes, allow_negative_indices=False), a.bound)]
    update = draw.like(a, sizes)
    return [
        Array(
            lax.dynamic_update_slice(a.value, update.value, starts, allow_negative_indices=False),
            max(a.bound, update.bound),
        )
    ]


@operation
def gather_or_scatter(draw: Draw) -> list[Array]:
    a = draw.array(REALS, least_rank=1)
    if a.value.size == 0:
        return [a]
    indexed = draw.subset(len(a.shape), 1)
    sizes = [draw.choice([1, 1, draw.randint(1, n)]) if d in indexed else n for d, n in enumerate(a.shape)]
    dropped = tuple(d for d in indexed if sizes[d] == 1 and draw.random() < 0.8)
    batch = draw.shape(draw.randint(0, 2), max(draw.most_elements // math.prod(sizes), 2))
    indices = draw.array(INDICES, (*batch, len(indexed))).value
    rank = len(batch) + len(sizes) - len(dropped)
    window = tuple(sorted(draw.sample(range(rank), rank - len(batch))))
    draw.shuffle(indexed)
    unchecked = lax.GatherScatterMode.PROMISE_IN_BOUNDS  # StableHLO clamps a gather's indices, and drops a scatter's.
    rows = lax.gather(
        a.value, indices, lax.GatherDimensionNumbers(window, dropped, tuple(indexed)), sizes, mode=unchecked
    )
    if draw.random() < 0.5:
        return [Array(rows, a.bound)]
    updates = draw.like(a, rows.shape)
    function = draw.choice([lax.scatter_add, lax.scatter_max, lax.scatter_min])
    numbers = lax.ScatterDimensionNumbers(window, dropped, tuple(indexed))
    return [
        Array(
            function(a.value, indices, updates.value, numbers, mode=unchecked),
            a.bound + math.prod(batch) * updates.bound,
        )
    ]


# Reductions


def summable(array: Array) -> Array:
    """XLA adds narrow floats in their own type, and so loses what Pumice keeps."""
    return converted(array, "float32") if array.value.size * array.bound > 128 and array.type in FLOATS[:2] else array


@operation
def reduce(draw: Draw) -> list[Array]:
    a = summable(draw.array(least_rank=1))
    axes = draw.subset(len(a.shape), 1)
    count = math.prod(a.shape[d] for d in axes)
    if a.type in COMPLEX or count == 0 or draw.random() < 0.4:
        return [Array(jnp.sum(a.value, axes, promote_integers=False), a.bound * count)]
    functions: list[Any] = [jnp.max, jnp.min, jnp.any, lambda x, axes: jnp.argmax(x, axes[0])]
    if a.type in INTEGERS:
        functions += [lambda x, axes: jnp.prod(x | 1, axes, promote_integers=False), lax.reduce_xor]
    return [Array(draw.choice(functions)(a.value, axes), a.bound)]


@operation
def cumulative(draw: Draw) -> list[Array]:
    a = summable(draw.array(REALS, least_rank=1))
    axis, function = draw.randrange(len(a.shape)), draw.choice([lax.cumsum, lax.cummax, lax.cummin])
    return [Array(function(a.value, axis, draw.random() < 0.3), a.bound * a.shape[axis])]


@operation
def pool(draw: Draw) -> list[Array]:
    a = draw.array(["int32", "float32", "float64"], least_rank=1)
    sizes = [draw.choice([1, draw.randint(1, max(min(n, 4), 1))]) for n in a.shape]
    strides = [draw.randint(1, size + 1) for size in sizes]
    padding = [(draw.randrange(size), draw.randrange(size)) for size in sizes]
    if a.type == "int32" or a.value.size == 0 or draw.random() < 0.4:
        dilations = [draw.choice([1, 1, 2]) for _ in sizes], [draw.choice([1, 1, 2]) for _ in sizes]
        sums = lax.reduce_window(a.value, jnp.zeros((), a.type), lax.add, sizes, strides, padding, *dilations)
        return [Array(sums, a.bound * math.prod(sizes))]
    maxima, transposed = jax.vjp(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, sizes, strides, padding), a.value)
    return [Array(maxima, a.bound), Array(transposed(maxima)[0], a.bound * math.prod(sizes))]


@operation
def sort(draw: Draw) -> list[Array]:
    a = draw.array(REALS, least_rank=1)
    if a.type in INTEGERS and a.shape[-1] and draw.random() < 0.3:
        return [Array(x) for x in lax.top_k(a.value, draw.randint(1, min(a.shape[-1], 20)))]
    b = draw.array(REALS, a.shape)
    keys, values = lax.sort((a.value, b.value), draw.randrange(len(a.shape)), num_keys=draw.randint(1, 2))
    return [Array(keys, a.bound), Array(values, b.bound)]


# Products and transforms


@operation
def dot(draw: Draw) -> list[Array]:
    a = tamed(draw.array(NUMBERS, least_rank=1))
    axes = draw.sample(range(len(a.shape)), draw.randint(0, len(a.shape)))
    cut = draw.choice([0, 0, min(len(axes), 1)])
    most = draw.most_elements * min(math.prod(a.shape[d] for d in axes[cut:]), 64) // max(a.value.size, 1)
    sizes = [*(a.shape[d] for d in axes), *draw.shape(draw.randint(0, 2), max(min(most, 300), 2))]
    order = draw.sample(range(len(sizes)), len(sizes))
    b = tamed(draw.like(a, [sizes[k] for k in order]))
    theirs = [order.index(k) for k in range(len(axes))]
    wider = {"float16": "float32", "bfloat16": "float32", "int8": draw.choice(["int8", "int32"])}.get(a.type)
    product = lax.dot_general(a.value, b.value, ((axes[cut:], theirs[cut:]), (axes[:cut], theirs[:cut])), None, wider)
    return [Array(product, SMALL**2 * math.prod(a.shape[d] for d in axes[cut:]))]


@operation
def convolution(draw: Draw) -> list[Array]:
    rank, groups = draw.randint(1, 2), draw.choice([1, 1, 2, 3])
    space = [max(size, 1) for size in draw.shape(rank, max(draw.most_elements // 64, 4))]
    taps, features = [draw.randint(1, min(size, 4)) for size in space], draw.choice([1, 2, 3, 8])
    image = tamed(
        draw.array(["float32", "float32", "float64", "int32"], (draw.randint(1, 3), groups * features, *space))
    )
    kernel = tamed(draw.like(image, (groups * draw.choice([1, 2, 5, 16]), features, *taps)))

    def choices(*items: Any) -> list[Any]:
        return [draw.choice(items) for _ in space]

    layouts = [draw.sample(range(rank + 2), rank + 2) for _ in range(3)]
    lhs, rhs = (
        jnp.moveaxis(x.value, range(rank + 2), layout) for x, layout in zip((image, kernel), layouts, strict=False)
    )
    numbers = lax.ConvDimensionNumbers(*map(tuple, layouts))
    padding = choices((0, 0), (1, 1), (2, 0), (3, 3))
    result = lax.conv_general_dilated(
        lhs, rhs, choices(1, 1, 2, 3), padding, choices(1, 1, 2), choices(1, 1, 2), numbers, groups
    )
    return [Array(result, SMALL**2 * features * math.prod(taps))]


@operation
def fft(draw: Draw) -> list[Array]:
    x = tamed(draw.array(["float32", "float64", *COMPLEX], least_rank=1)).value
    if x.size == 0:
        return []
    functions: list[Any] = [jnp.fft.fftn, jnp.fft.ifftn] if jnp.iscomplexobj(x) else [jnp.fft.rfftn]
    return [Rounded(draw.choice(functions)(x, axes=range(-min(x.ndim, draw.randint(1, 2)), 0)))]


@operation
def solve(draw: Draw) -> list[Array]:
    size, batch = max(draw.size(40), 1), draw.shape(draw.randint(0, 1), 3)
    a = tamed(draw.array(["float32", "float64", "complex64"], (*batch, size, size)))
    matrix = a.value + a.value.mT.conj() + 4 * SMALL * size * jnp.eye(size, dtype=a.type)
    sides = tamed(draw.like(a, (*batch, size, draw.size(9)))).value
    functions: list[Any] = [jnp.linalg.solve, lambda m, _: jnp.linalg.cholesky(m), jax.scipy.linalg.solve_triangular]
    functions += [lambda m, _: jnp.linalg.eigvalsh(m), lambda m, _: abs(jnp.linalg.qr(m, "r"))]
    return [Rounded(draw.choice(functions)(matrix, sides))]
