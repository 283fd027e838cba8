"""The longer programs among the benchmark's cases."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

NUTS_STEP = 0.2
NUTS_DEPTH = 6


def convnet(filters: Sequence[Array], images: Array) -> Array:
    """Pairs of 3x3 convolutions, the second with a shortcut. A convolution that changes the width has stride 2."""
    x = images
    for number, weights in enumerate(filters):
        stride = 2 if number and weights.shape[2] != weights.shape[3] else 1
        y = lax.conv_general_dilated(x, weights, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        x = jax.nn.softplus(y + x if y.shape == x.shape else y)
    return x.mean((1, 2))


def convnet_gradient(filters: Sequence[Array], images: Array) -> Any:
    return jax.grad(lambda filters: jax.nn.log_softmax(convnet(filters, images))[:, 0].mean())(filters)


def heat(grid: Array, steps: int) -> Any:
    def step(_: Array, u: Array) -> Array:
        around = jnp.pad(u, 1)
        return u + 0.2 * (around[:-2, 1:-1] + around[2:, 1:-1] + around[1:-1, :-2] + around[1:-1, 2:] - 4 * u)

    return lax.fori_loop(0, steps, step, grid)


def gravity_step(positions: Array, velocities: Array, masses: Array) -> tuple[Array, Array]:
    offsets = positions[None] - positions[:, None]
    pull = masses * lax.rsqrt(jnp.square(offsets).sum(-1) + 0.01) ** 3
    velocities += 0.01 * (offsets * pull[..., None]).sum(1)
    return positions + 0.01 * velocities, velocities


def predators(populations: Array, _: Array) -> Array:
    prey, hunters = populations
    return jnp.stack([prey * (1.5 - hunters), hunters * (prey - 3)])


class Tree(NamedTuple):
    """A trajectory that is being built. Row 0 of a pair is its backward end."""

    places: Array
    momenta: Array
    momentum_sum: Array
    log_weight: Array
    proposal: Array
    has_turned: Array
    size: Array  # Doublings, or for a subtree its leaves.


def nuts(precision: Array, momenta: Array, uniforms: Array) -> Any:
    """Multinomial NUTS on a centred Gaussian. Each draw has a momentum and 2^NUTS_DEPTH + 2 * NUTS_DEPTH uniforms."""

    def force(place: Array) -> Array:
        return -jnp.matmul(precision, place, precision="float32")

    def log_weight(place: Array, momentum: Array) -> Array:
        return (place * force(place) - momentum * momentum).sum() / 2

    def turns(first: Array, last: Array, total: Array) -> Array:
        return jnp.minimum((first * total).sum(-1), (last * total).sum(-1)) < 0

    def subtree(tree: Tree, side: Array, dice: Array) -> Tree:
        step, spans = jnp.where(side, NUTS_STEP, -NUTS_STEP), 2 << jnp.arange(NUTS_DEPTH)

        def add_leaf(state: tuple[Tree, Array, Array]) -> tuple[Tree, Array, Array]:
            part, first_momenta, sums_before = state  # For the open span of each length.
            momentum = part.momenta + step / 2 * force(part.places)
            place = part.places + step * momentum
            momentum += step / 2 * force(place)
            opens, closes = (part.size & (spans - 1) == 0)[:, None], ~part.size & (spans - 1) == 0
            first_momenta = jnp.where(opens, momentum, first_momenta)
            sums_before = jnp.where(opens, part.momentum_sum, sums_before)
            total, own = part.momentum_sum + momentum, log_weight(place, momentum)
            weight = jnp.logaddexp(part.log_weight, own)
            is_taken = dice[(1 << tree.size) + part.size] < jnp.exp(own - weight)
            has_turned = (closes & turns(first_momenta, momentum, total - sums_before)).any()
            proposal = jnp.where(is_taken, place, part.proposal)
            return Tree(place, momentum, total, weight, proposal, has_turned, part.size + 1), first_momenta, sums_before

        zeros = jnp.zeros((NUTS_DEPTH, len(precision)))
        start = Tree(
            tree.places[side], tree.momenta[side], zeros[0], jnp.float32(-jnp.inf), zeros[0], tree.has_turned, 0 * side
        )
        built: Tree = lax.while_loop(
            lambda s: (s[0].size < 1 << tree.size) & ~s[0].has_turned, add_leaf, (start, zeros, zeros)
        )[0]
        return built

    def draw(place: Array, randoms: tuple[Array, Array]) -> tuple[Array, Array]:
        momentum, dice = randoms

        def double(tree: Tree) -> Tree:
            side = (dice[-1 - 2 * tree.size] < 0.5).astype(jnp.int32)
            part = subtree(tree, side, dice)
            is_taken = ~part.has_turned & (dice[-2 - 2 * tree.size] < jnp.exp(part.log_weight - tree.log_weight))
            ends, total = tree.momenta.at[side].set(part.momenta), tree.momentum_sum + part.momentum_sum
            return Tree(
                tree.places.at[side].set(part.places),
                ends,
                total,
                jnp.logaddexp(tree.log_weight, part.log_weight),
                jnp.where(is_taken, part.proposal, tree.proposal),
                part.has_turned | turns(ends[0], ends[1], total),
                tree.size + 1,
            )

        pairs = jnp.stack([place] * 2), jnp.stack([momentum] * 2)
        start = Tree(*pairs, momentum, log_weight(place, momentum), place, jnp.array(False), jnp.int32(0))
        place = lax.while_loop(lambda tree: (tree.size < NUTS_DEPTH) & ~tree.has_turned, double, start).proposal
        return place, place

    return lax.scan(draw, jnp.zeros(len(precision)), (momenta, uniforms))[1]
