"""The values that a random program works on, and how it draws them."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float32", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
NUMBERS = [*INTEGERS, *FLOATS, *COMPLEX]
NARROW = ["int4", "uint4", "float8_e4m3fn", "float8_e5m2"]  # These are only converted.
TYPES = ["bool", *NUMBERS]
SIZES = [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 13, 16, 17, 31, 32, 33, 63, 65, 127, 129, 255, 257, 1025, 4099]
SMALL = 4  # What `tamed` leaves of a float's magnitude.


@dataclass(frozen=True)
class Array:
    """Floats hold whole numbers of a known magnitude, so that every order of summation gives the same result."""

    value: jax.Array
    bound: float = SMALL

    @property
    def type(self) -> str:
        return str(self.value.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def is_exact(self) -> bool:
        return self.type not in FLOATS + COMPLEX or self.bound <= 2 ** int(jnp.finfo(self.value.dtype).nmant)


def tamed(array: Array) -> Array:
    x = array.value
    if array.type in COMPLEX:
        return Array(lax.complex(*(jnp.clip(part, -SMALL // 2, SMALL // 2) for part in (x.real, x.imag))))
    return Array(jnp.clip(x, -SMALL, SMALL) if array.type in FLOATS and array.bound > SMALL else x)


def converted(array: Array, wanted: str) -> Array:
    x = array.value
    if array.type == wanted:
        return array
    if wanted in FLOATS + COMPLEX and array.type in INTEGERS:
        return Array(lax.rem(x, jnp.array(SMALL + 1, x.dtype)).astype(wanted))
    x = tamed(array).value
    x = x.real if array.type in COMPLEX and wanted not in COMPLEX else x
    return Array((abs(x) if wanted.startswith("uint") and array.type not in INTEGERS else x).astype(wanted))


def random_input(rng: np.random.Generator, kind: str, shape: Sequence[int]) -> np.ndarray[Any, Any]:
    """Integers have small values and extreme ones, so that those which serve as indices are often far out of range."""
    small = rng.integers(-SMALL, SMALL + 1, shape)
    if kind in INTEGERS:
        limits = np.iinfo(kind)
        wild = rng.integers(limits.min, limits.max, shape, np.dtype(kind), endpoint=True)
        edge = rng.choice(np.array([limits.min, limits.max], kind), shape)
        return np.select([rng.random(shape) < 0.7, rng.random(shape) < 0.7], [(small + 2).astype(kind), wild], edge)
    if kind in COMPLEX:
        return np.asarray(small // 2 + 1j * rng.integers(-SMALL // 2, SMALL // 2 + 1, shape), kind)
    return np.asarray(small > 0 if kind == "bool" else small, jnp.dtype(kind))


class Draw(random.Random):
    """One step's choices. It takes its operands from the `pool`, and makes them fit where none does."""

    def __new__(cls, *_: Any) -> "Draw":
        return super().__new__(cls)

    def __init__(self, seed: int, pool: Sequence[Array], most_elements: int) -> None:
        super().__init__(seed)
        self.pool, self.most_elements = pool, most_elements

    def size(self, most: int | None = None) -> int:
        most = self.most_elements if most is None else most
        size = SIZES[self.randrange(len(SIZES))]
        return size if size <= most and (size or self.random() < 0.3) else self.randint(1, max(min(most, 6), 1))

    def shape(self, rank: int | None = None, most: int | None = None) -> tuple[int, ...]:
        sizes: list[int] = []
        for _ in range(self.randint(0, 4) if rank is None else rank):
            sizes.append(self.size((most or self.most_elements) // max(math.prod(sizes), 1)))
        self.shuffle(sizes)
        return tuple(sizes)

    def subset(self, count: int, least: int = 0) -> list[int]:
        return sorted(self.sample(range(count), self.randint(min(least, count), count)))

    def pick(self, fits: Callable[[Array], bool]) -> Array:
        """The later in the pool, the likelier: chains are what fuses."""
        fitting = [array for array in self.pool if fits(array)] or self.pool
        return fitting[max(len(fitting) - 1 - int(self.expovariate(0.6)), 0)]

    def array(self, types: Sequence[str] = TYPES, shape: Sequence[int] | None = None, least_rank: int = 0) -> Array:
        wanted = None if shape is None else tuple(shape)
        array = self.pick(lambda a: len(a.shape) >= least_rank and wanted in (None, a.shape))
        array = converted(array, array.type if array.type in types else self.choice(types))
        if wanted is None and len(array.shape) < least_rank:
            wanted = self.shape(self.randint(least_rank, max(least_rank, 3)))
        if wanted is None or wanted == array.shape:
            return array
        if array.value.size == 0:
            return Array(jnp.ones(wanted, array.type))
        return Array(jnp.resize(array.value, wanted), array.bound)

    def like(self, model: Array, shape: Sequence[int] | None = None) -> Array:
        return self.array([model.type], model.shape if shape is None else shape)
