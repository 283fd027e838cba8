"""Which part of an array each device holds, from the OpSharding protos that the library writes."""

import itertools
from collections.abc import Iterator
from typing import Any

from pumice._abi import PumiceError
from pumice._arrays import TensorType

_TILE_COUNTS, _TILE_DEVICES, _LAST_TILE_TYPES = 3, 4, 8  # Field numbers.
_LENGTH_DELIMITED = 2


def _varints(data: Iterator[int]) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            yield number
            number = shift = 0


def _packed_fields(proto: bytes) -> dict[int, list[int]]:
    data, fields = iter(proto), {}
    numbers = _varints(data)
    for tag in numbers:
        value = next(numbers)
        if tag & 7 == _LENGTH_DELIMITED:
            fields[tag >> 3] = list(_varints(itertools.islice(data, value)))
    return fields


class Shards:
    """`whole` is the array's type, and `parts` has each device's index into it. An empty proto gives each all of it."""

    def __init__(self, shard: TensorType, proto: bytes, devices: int) -> None:
        fields = _packed_fields(proto)
        if _LAST_TILE_TYPES in fields:
            raise PumiceError("an argument or a result is unreduced, and a .npy file cannot hold its terms")
        # A count past the array's dimensions is that of the copies.
        counts = fields.get(_TILE_COUNTS, [*(1 for _ in shard.shape), devices])
        self.shard = shard
        self.whole = TensorType(shard.type, [size * count for size, count in zip(shard.shape, counts, strict=False)])
        places = dict(
            zip(fields.get(_TILE_DEVICES, range(devices)), itertools.product(*map(range, counts)), strict=True)
        )
        self.parts: list[Any] = [
            (*(slice(k * size, (k + 1) * size) for size, k in zip(shard.shape, places[device], strict=False)), ...)
            for device in range(devices)
        ]
