"""Random module groups whose companions agree: each that the analysis accepts runs on devices, and gives right values.

tests/analysis/random_groups_test.cc checks many more against a model of the channels.
"""

import contextlib
import itertools
import random
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from pumice import _extension, _host
from pumice._abi import PumiceError

MEMBERS = 3
WORD = "tensor<ui32>"
MASK = 2**32 - 1


@dataclass
class Step:
    kind: str  # send, recv, while, case or call.
    number: int  # A transfer's channel, a loop's rounds, or what decides a conditional.
    regions: list = field(default_factory=list)
    is_known: bool = False  # Whether the compiler can see a loop's or a conditional's course.


def random_region(rng, members, depth, channels):
    """Writes every member's steps in an order that can run, and then swaps some."""
    steps = {member: [] for member in members}
    for _ in range(rng.randint(depth // 2, 3)):
        if depth and rng.random() < 0.5:
            kind, number = rng.choice(["while", "while", "case", "call"]), rng.randint(0, 3)
            chosen = rng.sample(members, rng.randint(2, len(members)))
            regions = [random_region(rng, chosen, depth - 1, channels) for _ in range(1 if kind == "call" else 2)]
            for member in chosen:
                steps[member].append(Step(kind, number, [region[member] for region in regions], rng.random() < 0.5))
        else:
            channel = next(channels)
            for member, kind in zip(rng.sample(members, 2), ["send", "recv"], strict=True):
                steps[member].append(Step(kind, channel))
    for own in steps.values():
        if len(own) > 1 and rng.random() < 0.3:
            i, j = rng.sample(range(len(own)), 2)
            own[i], own[j] = own[j], own[i]
    return steps


def evaluate(steps, x, turn):
    """A generator of a member's transfers, which returns its result. `turn` is the innermost loop's round."""
    for step in steps:
        if step.kind == "send":
            yield step, x
            x = (x + 1) & MASK
        elif step.kind == "recv":
            x = (x + x + (yield step, None)) & MASK
        elif step.kind == "while":
            for inner in range(step.number + 1):
                yield from evaluate(step.regions[0], x, inner)  # A condition cannot change the state.
                if inner < step.number:
                    x = yield from evaluate(step.regions[1], x, inner)
        else:
            x = yield from evaluate(step.regions[branch(step, turn)], x, turn)
    return x


def branch(step, turn):
    return (step.number + (0 if step.is_known else turn)) % len(step.regions)


def expected_results(programs, starts):
    members = [evaluate(steps, start, 0) for steps, start in zip(programs, starts, strict=True)]
    results, waiting, buffers = {}, {}, {}

    def advance(k, value):
        try:
            waiting[k] = members[k].send(value)
        except StopIteration as end:
            results[k] = end.value

    for k in range(len(members)):
        advance(k, None)
    while waiting:
        ready = [k for k, (step, _) in waiting.items() if (step.number in buffers) == (step.kind == "recv")]
        assert ready, "the analysis accepted a group that deadlocks in the model"
        step, value = waiting.pop(ready[0])
        if step.kind == "send":
            buffers[step.number] = value
        advance(ready[0], buffers.pop(step.number) if step.kind == "recv" else None)
    return [results[k] for k in range(len(members))]


class Writer:
    """Writes one member as StableHLO. Its second argument is a zero that the compiler cannot see."""

    def __init__(self, steps):
        self.names, self.functions = (f"%v{n}" for n in itertools.count()), []
        self.text = self.function("@main", steps) + "".join(self.functions)

    def function(self, name, steps):
        lines = []
        x = self.region(lines, steps, "%x", "%turn")
        head = f"func.func {name}(%x: {WORD}, %zero: {WORD}, %turn: {WORD}) -> {WORD}"
        return f"{head} {{\n{''.join(lines)}return {x} : {WORD}\n}}\n"

    def emit(self, lines, text, results=1):
        name = next(self.names)
        lines.append(f"{name}{':2' * (results - 1)} = {text}\n")
        return name if results == 1 else f"{name}#0"

    def apply(self, lines, operation, a, b):
        b = b if isinstance(b, str) else self.constant(lines, b)
        return self.emit(lines, f"stablehlo.{operation} {a}, {b} : {WORD}")

    def constant(self, lines, value):
        return self.emit(lines, f"stablehlo.constant dense<{value}> : {WORD}")

    def region(self, lines, steps, x, turn):
        for step in steps:
            x = getattr(self, f"write_{step.kind}")(lines, step, x, turn)
        return x

    def transfer(self, lines, step, operands, types, results):
        token = self.emit(lines, "stablehlo.create_token : !stablehlo.token")
        handle = f"channel_handle = #stablehlo.channel_handle<handle = {step.number}, type = 1>"
        text = f'"stablehlo.{step.kind}"({operands}{token}) {{{handle}, is_host_transfer = false}} : {types}'
        return self.emit(lines, text, results)

    def write_send(self, lines, step, x, _):
        self.transfer(lines, step, f"{x}, ", f"({WORD}, !stablehlo.token) -> !stablehlo.token", 1)
        return self.apply(lines, "add", x, 1)

    def write_recv(self, lines, step, x, _):
        got = self.transfer(lines, step, "", f"(!stablehlo.token) -> ({WORD}, !stablehlo.token)", 2)
        return self.apply(lines, "add", self.apply(lines, "add", x, x), got)

    def write_call(self, lines, step, x, turn):
        name = f"@{next(self.names)[1:]}"
        text = self.function(f"private {name}", step.regions[0])
        self.functions.append(text)
        return self.emit(lines, f"func.call {name}({x}, %zero, {turn}) : ({WORD}, {WORD}, {WORD}) -> {WORD}")

    def write_case(self, lines, step, x, turn):
        selector = self.constant(lines, step.number)
        selector = self.apply(lines, "and", selector if step.is_known else self.apply(lines, "add", selector, turn), 1)
        selector = self.emit(lines, f"stablehlo.convert {selector} : ({WORD}) -> tensor<i32>")
        branches = []
        for steps in step.regions:
            inner = []
            result = self.region(inner, steps, x, turn)
            branches.append(f"{{\n{''.join(inner)}stablehlo.return {result} : {WORD}\n}}")
        return self.emit(lines, f'"stablehlo.case"({selector}) ({", ".join(branches)}) : (tensor<i32>) -> {WORD}')

    def write_while(self, lines, step, x, _):
        limit, first = self.constant(lines, step.number), self.constant(lines, 0)
        limit = limit if step.is_known else self.apply(lines, "add", limit, "%zero")
        state, turn, test, body = next(self.names), next(self.names), [], []
        self.region(test, step.regions[0], state, turn)
        more = self.emit(test, f"stablehlo.compare LT, {turn}, {limit} : ({WORD}, {WORD}) -> tensor<i1>")
        new = f"{self.region(body, step.regions[1], state, turn)}, {self.apply(body, 'add', turn, 1)}"
        head = f"stablehlo.while({state} = {x}, {turn} = {first}) : {WORD}, {WORD}"
        test_text = f"cond {{\n{''.join(test)}stablehlo.return {more} : tensor<i1>\n}}"
        return self.emit(
            lines, f"{head}\n{test_text} do {{\n{''.join(body)}stablehlo.return {new} : {WORD}, {WORD}\n}}", 2
        )


def agree_on_conditionals(programs):
    """Whether a conditional is known changes its branch in odd rounds, so companions must make the same choice."""
    for steps in programs:
        for step in steps:
            if step.kind == "case":
                step.is_known = step.number < 2
            agree_on_conditionals(step.regions)


def run_on_devices(client, codes, starts):
    with contextlib.ExitStack() as scope:
        programs = [_host.Program(scope, client, code, device) for device, code in enumerate(codes)]
        results = _host.run_group(programs, [[np.array(n, np.uint32) for n in (start, 0, 0)] for start in starts])
    return [int(result) for (result,) in results]


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 1500), marks=pytest.mark.long)], ids=str)
def test_an_accepted_group_runs_to_the_right_values(seeds, monkeypatch):
    monkeypatch.setenv("PUMICE_VIRTUAL_DEVICES", str(MEMBERS))
    verdicts = Counter()
    with contextlib.ExitStack() as scope:
        client = _host.create_client(scope)
        for seed in seeds:
            rng = random.Random(seed)
            programs = list(random_region(rng, list(range(MEMBERS)), 2, itertools.count(1)).values())
            agree_on_conditionals(programs)
            codes = [Writer(steps).text.encode() for steps in programs]
            starts = [rng.getrandbits(32) for _ in programs]
            try:
                _extension.check_group((f"member {k}", code) for k, code in enumerate(codes))
            except PumiceError as refusal:
                assert "deadlock" in str(refusal), seed
                verdicts["refused"] += 1
            else:
                assert run_on_devices(client, codes, starts) == expected_results(programs, starts), seed
                verdicts["ran"] += 1
    print(verdicts)
    assert verdicts["ran"] >= len(seeds) // 2
    assert verdicts["refused"] >= len(seeds) // 12
