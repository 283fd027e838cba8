"""Random programs with random shardings on random meshes give the CPU backend's values, on every shard."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from support import run_on

SIZES = [1, 2, 3, 4, 6, 8, 12]
MESHES = {4: [(4,), (2, 2)], 6: [(6,), (2, 3), (3, 2)], 8: [(8,), (4, 2), (2, 4), (2, 2, 2)]}


class Draw:
    """Makes the same choices whenever it is given the same seed. With no devices it asks for no sharding."""

    def __init__(self, seed, devices=None):
        self.rng, self.placing = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        self.count = self.one_of(list(MESHES))
        self.meshes = self.one_of([MESHES[self.count], [self.one_of(MESHES[self.count])]])
        self.devices = devices and np.array(devices[: self.count])

    def one_of(self, items):
        return items[self.rng.integers(len(items))]

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def shape(self):
        return tuple(self.one_of(SIZES) for _ in range(self.rng.integers(1, 4)))

    def sharding(self, shape):
        sizes = self.meshes[self.placing.integers(len(self.meshes))]
        mesh = Mesh(self.devices.reshape(sizes), tuple("xyz"[: len(sizes)]))
        spec, left = [[] for _ in shape], list(shape)
        for name in self.placing.permutation(mesh.axis_names).tolist():
            fitting = [d for d, size in enumerate(left) if size % mesh.shape[name] == 0]
            if fitting and self.placing.random() < 0.8:
                d = self.placing.choice(fitting)
                spec[d].append(name)
                left[d] //= mesh.shape[name]
        return NamedSharding(mesh, P(*map(tuple, spec)))

    def placed(self, x, chance):
        if self.devices is None or self.placing.random() >= chance:
            return x
        return lax.with_sharding_constraint(x, self.sharding(x.shape))

    def like(self, pool, shape):
        """Some array of the pool, in another shape."""
        return self.placed(jnp.resize(self.one_of(pool), tuple(shape)), 0.7)


def reshape(draw, x, _):
    primes = [p for size in x.shape for p in (2, 4, 8, 16, 3, 9, 5, 7) if size % p == 0]
    first = draw.one_of([1, *primes, *x.shape])
    return x.reshape(draw.one_of([(first, -1), (-1, first), (-1,)]))


def reduce(draw, x, _):
    function = draw.one_of([jnp.sum, jnp.max, jnp.min, jnp.argmax, jnp.any, jnp.prod])
    return function(x % 2 if function is jnp.prod else x, draw.axis(x), keepdims=x.ndim == 1 or draw.rng.random() < 0.3)


def dot(draw, x, pool):
    depth, batch = draw.axis(x), draw.axis(x)
    if batch == depth:
        return lax.dot_general(x, draw.like(pool, (x.shape[depth], draw.one_of(SIZES))), (([depth], [0]), ([], [])))
    other = draw.like(pool, (draw.one_of(SIZES), x.shape[depth], x.shape[batch]))
    return lax.dot_general(x, other, (([depth], [1]), ([batch], [2])))


def convolve(draw, x, pool):
    image = x.reshape(x.shape[0], -1, x.shape[-1] if x.ndim > 1 else 1)
    groups = draw.one_of([1, image.shape[2]])
    kernel = draw.like(pool, (2, image.shape[2] // groups, 2 * groups))
    layout = ("NWC", "WIO", "NWC")

    def apply(image, kernel):
        return lax.conv_general_dilated(image, kernel, (1,), "SAME", None, None, layout, groups)

    result, transpose = jax.vjp(apply, image, kernel)
    return draw.one_of([result, *transpose(result % 3)])


def index_of(draw, x, pool):
    """Some of its indices are out of range."""
    count, axes = draw.one_of(SIZES), {draw.axis(x), draw.axis(x)}
    return tuple(draw.like(pool, (count,)).astype(int) - 2 if d in axes else slice(None) for d in range(x.ndim))


def scatter(draw, x, pool):
    index = index_of(draw, x, pool)
    return getattr(x.at[index], draw.one_of(["add", "max"]))(draw.like(pool, x[index].shape))


def along_axis(draw, x, pool):
    axis = draw.axis(x)
    indices = draw.like(pool, x.shape).astype(int) % x.shape[axis]
    result, transpose = jax.vjp(lambda x: jnp.take_along_axis(x, indices, axis), x)
    return draw.one_of([result, transpose(result)[0]])


def window(draw, x, pool):
    sizes = [draw.one_of([size, max(size // 2, 1)]) for size in x.shape]
    starts = [draw.like(pool, (1,))[0].astype(int) for _ in sizes]
    return draw.one_of(
        [lax.dynamic_slice(x, starts, sizes), lax.dynamic_update_slice(x, draw.like(pool, sizes), starts)]
    )


def pooling(draw, x, _):
    sizes = [draw.one_of([1, min(size, 2)]) for size in x.shape]
    result, transpose = jax.vjp(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, sizes, sizes, "VALID"), x)
    return draw.one_of([result, transpose(result)[0]])


def control(draw, x, pool):
    def inner(state):
        return draw.placed((state + jnp.resize(step(draw, [state, *pool], SIMPLE_STEPS), state.shape)) % 7, 0.3)

    if draw.rng.random() < 0.5:
        return lax.cond(x.sum() % 2 == 0, inner, lambda x: x + 1, x)
    return lax.while_loop(lambda s: s[0] < 2 + s[1].max() % 2, lambda s: (s[0] + 1, inner(s[1])), (0, x))[1]


SIMPLE_STEPS = [
    *(reshape, reduce, dot, convolve, scatter, along_axis, window, pooling),
    lambda draw, x, pool: x * draw.like(pool, x.shape) + lax.broadcasted_iota(x.dtype, x.shape, draw.axis(x)),
    lambda draw, x, pool: x + draw.like(pool, x.shape[draw.axis(x) :]),
    lambda draw, x, _: x.transpose(draw.rng.permutation(x.ndim)),
    lambda draw, x, _: draw.one_of([jnp.flip, jnp.sort, jnp.cumsum])(x, draw.axis(x)),
    lambda draw, x, pool: jnp.concatenate([x, draw.like(pool, x.shape)], draw.axis(x)),
    lambda draw, x, _: jnp.pad(x, [draw.one_of([(0, 0), (1, 1)]) for _ in x.shape]),
    lambda draw, x, _: x[tuple(draw.one_of([slice(None), slice(None, None, 2)]) for _ in x.shape)],
    lambda draw, x, pool: x[index_of(draw, x, pool)],
    lambda draw, x, _: lax.top_k(x, max(x.shape[-1] // 2, 1))[draw.one_of([0, 1])],
]


def step(draw, pool, steps):
    """Small whole numbers keep every sum exact, in any order."""
    x = draw.one_of([x for x in pool[-3:] if x.size <= 2000] or pool[:1])
    return draw.one_of(steps)(draw, x, pool).astype(jnp.float32) % 7


def program(draw):
    def run(*pool):
        pool = list(pool)
        for _ in range(6):
            pool.append(draw.placed(step(draw, pool, [*SIMPLE_STEPS, control, control]), 0.3))
        return pool[3:]

    return run, [draw.rng.integers(0, 7, draw.shape()).astype(np.float32) for _ in range(3)]


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(12, 300))])
def test_every_shard_has_the_cpus_values(devices, seed):
    function, arrays = program(Draw(seed))
    wanted = run_on(jax.devices("cpu")[0], function, *arrays)
    draw = Draw(seed, devices)
    function, arrays = program(draw)
    # JAX cannot name a result's sharding in one mesh where it is made of another's axes.
    shardings = [draw.sharding(want.shape) if len(draw.meshes) > 1 else None for want in wanted]
    results = jax.jit(function, out_shardings=shardings)(
        *(jax.device_put(array, draw.sharding(array.shape)) for array in arrays)
    )
    for got, want in zip(results, wanted, strict=True):
        for shard in got.addressable_shards:
            np.testing.assert_array_equal(shard.data, want[shard.index])
