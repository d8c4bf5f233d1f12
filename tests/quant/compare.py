"""Compares the fp8 and fp4 codes with those of ml_dtypes: compare.py LIBRARY

It decodes every code, and encodes every f32 whose low 16 bits are 0, 1 or all ones: each value, each tie, and the
neighbours of both. TE_DEVICE chooses the device.
"""

import ctypes as c
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

Array = Any
Case = tuple[str, Array]  # a name, and which elements agree

TE_U8, TE_F32 = 2, 7
TE_MXFP4, MXFP4_BLOCK, E2M1_ONE = 5, 32, 2
FORMATS = {"float8_e4m3fn": (3, 256), "float8_e5m2": (4, 256), "float4_e2m1fn": (TE_MXFP4, 16)}


class Shape(c.Structure):
    _fields_ = (("rank", c.c_int), ("dim", c.c_int64 * 8))


class Quantized(c.Structure):
    _fields_ = (("format", c.c_int), ("sizes", c.c_int64 * 2), ("tensors", c.c_void_p * 3))


SIGNATURES: dict[str, tuple[Any, ...]] = {
    "te_open": (c.c_void_p, c.c_char_p),
    "te_close": (None, c.c_void_p),
    "te_describe": (c.c_char_p, c.c_void_p),
    "te_last_error": (c.c_char_p,),
    "te_from_host": (c.c_void_p, c.c_void_p, c.c_int, Shape, c.c_void_p),
    "te_read": (c.c_int, c.c_void_p, c.c_void_p, c.c_size_t),
    "te_encode": (c.c_void_p, c.c_void_p, c.c_int),
    "te_decode": (c.c_void_p, c.c_void_p, c.c_int),
    "te_pack": (Quantized, c.c_void_p, c.c_void_p, c.c_int, c.c_int64),
    "te_dequantize": (c.c_void_p, Quantized),
}


class Library:
    def __init__(self, path: str) -> None:
        self.c = c.CDLL(str(Path(path).resolve()))
        for name, (result, *parameters) in SIGNATURES.items():
            getattr(self.c, name).restype = result
            getattr(self.c, name).argtypes = parameters
        self.context = self.c.te_open(None)
        self.require(self.context)
        self.description: str = self.c.te_describe(self.context).decode()

    def require(self, success: object) -> None:
        if not success:
            sys.exit(self.c.te_last_error().decode())

    def column(self, array: Array) -> int:
        shape = Shape(2, (c.c_int64 * 8)(array.size, 1))
        return int(
            self.c.te_from_host(self.context, TE_U8 if array.itemsize == 1 else TE_F32, shape, array.ctypes.data)
        )

    def read(self, tensor: int, count: int, dtype: str) -> Array:
        out = np.empty(count, dtype)
        self.require(self.c.te_read(tensor, out.ctypes.data, out.nbytes) == 0)
        return out


def same_floats(ours: Array, theirs: Array) -> Array:
    return (ours.view("uint32") == theirs.view("uint32")) | (np.isnan(ours) & np.isnan(theirs))


def values_of(codes: Array, name: str) -> Array:
    return codes.view(getattr(ml_dtypes, name)).astype("float32")


def elements(te: Library) -> Iterator[Case]:
    high_bits = np.arange(1 << 16, dtype="uint32") << 16
    probes = np.concatenate([high_bits, high_bits | 1, high_bits | 0xFFFF]).view("float32")
    for name, (number, count) in FORMATS.items():
        codes = np.arange(count, dtype="uint8")
        values = te.read(te.c.te_decode(te.column(codes), number), count, "float32")
        yield f"decode {name}", same_floats(values, values_of(codes, name))

        x = probes[~np.isnan(probes)] if number == TE_MXFP4 else probes  # E2M1 has no code for NaN
        ours = te.read(te.c.te_encode(te.column(x), number), x.size, "uint8")
        with np.errstate(all="ignore"):
            theirs = x.astype(getattr(ml_dtypes, name)).view("uint8")
        yield f"encode {name}", (ours == theirs) | (np.isnan(x) & np.isnan(values_of(ours, name)))


def scales(te: Library) -> Iterator[Case]:
    """Code 0 is a denormal, which Vulkan may flush."""
    codes = np.arange(0 if te.description.startswith("cpu") else 1, 256, dtype="uint8")
    packed = te.c.te_pack(te.column(np.full_like(codes, E2M1_ONE)), te.column(codes), TE_MXFP4, MXFP4_BLOCK)
    values = te.read(te.c.te_dequantize(packed), codes.size, "float32")
    yield "decode float8_e8m0fnu", same_floats(values, values_of(codes, "float8_e8m0fnu"))


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    te = Library(sys.argv[1])
    cases = [*elements(te), *scales(te)]
    te.c.te_close(te.context)
    for name, agrees in cases:
        print(f"ml_dtypes {ml_dtypes.__version__}, {name}: {agrees.sum()} of {agrees.size} agree")
    return int(not all(agrees.all() for _, agrees in cases))


if __name__ == "__main__":
    sys.exit(main())
