"""Random programs as data, so that one which gives a wrong result can be cut down."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax import lax

from arrays import TYPES, Array, Draw, random_input, tamed
from operations import OPERATIONS

CONTROL = ["fori_loop", "while_loop", "scan", "switch"]
DEEPEST = 3
RESULTS = 3


@dataclass(frozen=True)
class Step:
    name: str
    seed: int
    body: tuple["Step", ...] = ()


@dataclass(frozen=True)
class Program:
    seed: int
    most_elements: int
    steps: tuple[Step, ...]

    def inputs(self) -> list[np.ndarray[Any, Any]]:
        draw, rng = Draw(self.seed, [], self.most_elements), np.random.default_rng(self.seed)
        return [random_input(rng, draw.choice(kinds), draw.shape()) for kinds in (["int32"], TYPES, TYPES, ["float32"])]

    def run(self, *inputs: jax.Array) -> tuple[list[jax.Array], list[jax.Array]]:
        """Returns the results that must be equal everywhere, and those that rounding may change."""
        made = self.add_steps(self.steps, [Array(x) for x in inputs])
        return [a.value for a in made if a.is_exact][-RESULTS:], [a.value for a in made if not a.is_exact]

    def add_steps(self, steps: Sequence[Step], pool: Sequence[Array]) -> list[Array]:
        made: list[Array] = []
        for step in steps:
            usable = [
                a for a in (*pool, *made) if a.is_exact and a.value.size <= 4 * self.most_elements and a.value.ndim < 6
            ]
            draw = Draw(step.seed, usable, self.most_elements)
            made += self.add_control(step, draw) if step.name in CONTROL else OPERATIONS[step.name](draw)
        return made

    def add_control(self, step: Step, draw: Draw) -> list[Array]:
        start = [tamed(draw.array()) for _ in range(draw.randint(1, 3))]

        def advance(state: list[jax.Array], *extra: Any, turn: int = 0) -> list[jax.Array]:
            pool = [*draw.pool, *map(Array, (*extra, *state))]
            pool += [a for a in self.add_steps(step.body[turn:], pool) if a.is_exact]
            inner = Draw(step.seed + turn, pool, self.most_elements)
            return [tamed(inner.like(model)).value for model in start]

        state = [array.value for array in start]
        if step.name == "fori_loop":
            state = lax.fori_loop(0, draw.choice([0, 1, 2, 5]), lambda i, s: advance(s, i), state)
        elif step.name == "while_loop":
            limit = draw.array(["int32"], ()).value % 5
            state = lax.while_loop(lambda s: s[0] < limit, lambda s: (s[0] + 1, advance(s[1], s[0])), (0, state))[1]
        elif step.name == "scan":
            rows = tamed(draw.array(shape=(draw.randint(1, 4), *draw.shape(draw.randint(0, 2))))).value
            state, stacked = lax.scan(lambda s, row: (advance(s, row), s[0]), state, rows, reverse=draw.random() < 0.3)
            state = [*state, stacked]
        else:
            branches: list[Callable[..., Any]] = [
                lambda s, turn=turn: advance(s, turn=turn) for turn in range(draw.randint(2, 3))
            ]
            state = lax.switch(draw.array(["int32"], ()).value % 3, branches, state)
        return [Array(x) for x in state]

    def smaller(self) -> Iterator["Program"]:
        if self.most_elements > 4:
            yield replace(self, most_elements=self.most_elements // 4)
        for steps in with_fewer(self.steps):
            yield replace(self, steps=steps)


def with_fewer(steps: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    for k, step in reversed(list(enumerate(steps))):
        before, after = steps[:k], steps[k + 1 :]
        yield (*before, *after)
        if step.body:
            yield (*before, *step.body, *after)
            yield from ((*before, replace(step, body=body), *after) for body in with_fewer(step.body))


def random_steps(rng: random.Random, count: int, depth: int) -> tuple[Step, ...]:
    def one() -> Step:
        if depth < DEEPEST and rng.random() < 0.08 + 0.08 * depth:
            return Step(rng.choice(CONTROL), rng.getrandbits(32), random_steps(rng, rng.randint(1, 3), depth + 1))
        return Step(rng.choice(list(OPERATIONS)), rng.getrandbits(32))

    return tuple(one() for _ in range(count))


def random_program(seed: int) -> Program:
    rng = random.Random(seed)
    return Program(seed, rng.choice([64, 1024, 1024, 16384]), random_steps(rng, rng.randint(2, 7), 0))


def shrunk(program: Program, is_wrong: Callable[[Program], bool]) -> Program:
    while smaller := next(filter(is_wrong, program.smaller()), None):
        program = smaller
    return program
