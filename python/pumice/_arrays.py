"""Element types, and .npy files as arguments and results."""

import dataclasses
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from pumice._abi import PumiceError

Array = NDArray[Any]

# For each type as StableHLO spells it: its PJRT_Buffer_Type, and its name in NumPy or ml_dtypes.
ELEMENT_TYPES = {
    "i1": (1, "bool"),
    "i2": (24, "int2"),
    "i4": (21, "int4"),
    "i8": (2, "int8"),
    "i16": (3, "int16"),
    "i32": (4, "int32"),
    "i64": (5, "int64"),
    "ui2": (25, "uint2"),
    "ui4": (22, "uint4"),
    "ui8": (6, "uint8"),
    "ui16": (7, "uint16"),
    "ui32": (8, "uint32"),
    "ui64": (9, "uint64"),
    "f16": (10, "float16"),
    "bf16": (13, "bfloat16"),
    "f32": (11, "float32"),
    "f64": (12, "float64"),
    "f4E2M1FN": (29, "float4_e2m1fn"),
    "f6E2M3FN": (32, "float6_e2m3fn"),
    "f6E3M2FN": (33, "float6_e3m2fn"),
    "f8E3M4": (27, "float8_e3m4"),
    "f8E4M3": (26, "float8_e4m3"),
    "f8E4M3FN": (17, "float8_e4m3fn"),
    "f8E4M3FNUZ": (20, "float8_e4m3fnuz"),
    "f8E4M3B11FNUZ": (18, "float8_e4m3b11fnuz"),
    "f8E5M2": (16, "float8_e5m2"),
    "f8E5M2FNUZ": (19, "float8_e5m2fnuz"),
    "f8E8M0FNU": (28, "float8_e8m0fnu"),
    "complex<f32>": (14, "complex64"),
    "complex<f64>": (15, "complex128"),
}


@dataclasses.dataclass(frozen=True)
class TensorType:
    """A parameter's or a result's type, with the fields of the library's reports."""

    type: str
    shape: list[int]

    def __str__(self) -> str:
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.type}>"

    @property
    def pjrt_type(self) -> int:
        return self._element_type()[0]

    @property
    def dtype(self) -> np.dtype[Any]:
        name = self._element_type()[1]
        return np.dtype(getattr(ml_dtypes, name, name))

    def _element_type(self) -> tuple[int, str]:
        if self.type not in ELEMENT_TYPES:
            raise PumiceError(f"a .npy file cannot hold a {self.type}")
        return ELEMENT_TYPES[self.type]


def _portable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Returns `dtype` where a .npy file can name it, and else a type that holds all its values."""
    if not hasattr(ml_dtypes, dtype.name):
        return dtype
    return np.dtype(np.int8 if "int" in dtype.name else np.float32)


def to_portable(array: Array) -> Array:
    return array.astype(_portable(array.dtype), copy=False)


def _overflows(array: Array, rounded: Array, dtype: np.dtype[Any]) -> Array:
    if not np.isfinite(to_portable(np.array(np.inf).astype(dtype))):
        return np.asarray(np.isfinite(array) & ~np.isfinite(rounded))
    info = ml_dtypes.finfo(dtype)  # It has no infinity and no NaN, and saturates.
    return np.asarray(~(abs(array.astype(float)) < float(info.max) + 2.0 ** (info.maxexp - 2) * float(info.eps)))


def _read_npy(data: bytes) -> Array:
    """For the types of ml_dtypes, np.save writes headers that NumPy itself misreads."""
    found = re.match(rb"(?s).{10,12}\{'descr': '([<>|]f1|>V2)'", data)
    is_e5m2 = found and found[1].endswith(b"f1")
    if is_e5m2:
        data = data.replace(b"f1'", b"u1'", 1)
    array: Array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    if is_e5m2:
        return np.asarray(array.view(ml_dtypes.float8_e5m2), np.float32)
    return array.view(np.uint16).byteswap().view(array.dtype) if found else array


def _convert(array: Array, dtype: np.dtype[Any]) -> Array:
    """Rounds numbers to a float type, and makes any other conversion only where it changes no value."""
    portable = _portable(dtype)
    if array.dtype.kind == "V" and not array.dtype.names and portable != dtype and array.itemsize == dtype.itemsize:
        return array.view(dtype)  # How np.save writes bfloat16 and its like.
    if array.dtype.kind not in ("biufc" if portable.kind == "c" else "biuf"):
        raise ValueError(f"it holds {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
    result = to_portable(converted)
    lost = _overflows(array, result, dtype) if portable.kind in "fc" else result != array
    if lost.any():
        raise ValueError(f"it holds {array[lost].flat[0]}, which does not fit")
    return converted


def load_argument(file: Path, wanted: TensorType) -> Array:
    """Reads a .npy file, in either order and byte order, as an array of the wanted type."""
    data = file.read_bytes()  # NumPy cannot read a pipe.
    try:
        array = _read_npy(data)
    except Exception as error:  # A damaged header raises whatever Python's own parser does.
        raise PumiceError(f"{file} is not a .npy file of numbers: {error}") from error
    try:
        if list(array.shape) != wanted.shape:
            raise ValueError(f"its shape is {array.shape}")
        return _convert(array, wanted.dtype)
    except ValueError as error:
        raise PumiceError(f"{file} cannot be passed as {wanted}: {error}") from error


def check_count(flag: str, files: Sequence[Path], types: Sequence[TensorType], subject: str = "the program") -> None:
    if len(files) != len(types):
        listed = f" ({', '.join(map(str, types))})" if types else ""
        raise PumiceError(f"{subject} needs {len(types)} file(s) after {flag}{listed}, and got {len(files)}")


def load_arguments(files: Sequence[Path], wanted: Sequence[TensorType]) -> list[Array]:
    check_count("--input", files, wanted)
    return list(map(load_argument, files, wanted))


def save_result(file: Path, array: Array) -> None:
    with file.open("wb") as stream:  # Given a name, np.save would add a suffix to it.
        np.save(stream, to_portable(array))
