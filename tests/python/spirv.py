"""What a SPIR-V module asks of a device."""

import struct
from typing import NamedTuple

CAPABILITY, EXECUTION_MODE, CONSTANT, VARIABLE, EXECUTION_MODE_ID = 17, 16, 43, 59, 331
BOOL, INT, FLOAT, VECTOR, ARRAY, STRUCT, POINTER = 20, 21, 22, 23, 28, 30, 32
LOCAL_SIZE, LOCAL_SIZE_ID, WORKGROUP = 17, 38, 4
FEATURES = {10: "f64", 11: "int64", 4433: "storage16", 4448: "storage8", 5439: "tensors", 6022: "matrices"}


class Needs(NamedTuple):
    features: set
    group_size: int
    shared_bytes: int


def instructions(binary):
    words = struct.unpack(f"{len(binary) // 4}I", binary)
    at = 5
    while at < len(words):
        count = words[at] >> 16
        yield words[at] & 0xFFFF, words[at + 1 : at + count]
        at += count


def needs_of(binary):
    features, sizes, constants, shared, mode = set(), {}, {}, 0, None
    for opcode, words in instructions(binary):
        if opcode == CAPABILITY and words[0] in FEATURES:
            features.add(FEATURES[words[0]])
        elif opcode in (EXECUTION_MODE, EXECUTION_MODE_ID) and words[1] in (LOCAL_SIZE, LOCAL_SIZE_ID):
            mode = words
        elif opcode == CONSTANT:
            constants[words[1]] = words[2]
        elif opcode in (BOOL, INT, FLOAT):
            sizes[words[0]] = 4 if opcode == BOOL else words[1] // 8
        elif opcode in (VECTOR, ARRAY):
            sizes[words[0]] = sizes.get(words[1], 0) * (words[2] if opcode == VECTOR else constants[words[2]])
        elif opcode == STRUCT:
            sizes[words[0]] = sum(sizes.get(member, 0) for member in words[1:])
        elif opcode == POINTER:
            sizes[words[0]] = sizes.get(words[2], 0)
        elif opcode == VARIABLE and words[2] == WORKGROUP:
            shared += sizes[words[0]]
    return Needs(features, mode[2] if mode[1] == LOCAL_SIZE else constants[mode[2]], shared)
