"""As much of the library as against_torch.py needs, through ctypes."""

import ctypes as c
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES = {"bool": 0, "int64": 4, "float32": 7, "float64": 8}
TENSOR, REAL = 0, 1


class Handle(c.c_void_p):
    """Any pointer that the library returns. ctypes would turn a plain c_void_p into an int."""


class Shape(c.Structure):
    _fields_ = (("rank", c.c_int), ("dim", c.c_int64 * 8))


class Axes(c.Structure):
    _fields_ = (("count", c.c_int), ("keep", c.c_int), ("axis", c.c_int * 8))


class Value(c.Union):
    _fields_ = (("tensor", Handle), ("real", c.c_double), ("integer", c.c_int64))


class Arg(c.Structure):
    _fields_ = (("kind", c.c_int), ("value", Value))


class Sliding(c.Structure):
    _fields_ = (("stride", c.c_int64 * 2), ("padding", c.c_int64 * 2), ("dilation", c.c_int64 * 2))


class Options(c.Structure):
    _fields_ = (
        ("method", c.c_int),
        *((name, c.c_double) for name in ("momentum", "decay", "epsilon", "weight_decay", "max_norm", "loss_scale")),
        ("scale_interval", c.c_int64),
        ("int8_moments", c.c_int),
    )


class Attention(c.Structure):
    _fields_ = (
        ("scale", c.c_double),
        ("causal", c.c_int),
        *((name, Handle) for name in ("documents", "alibi_slopes", "mask")),
    )


class Weight(c.Structure):
    _fields_ = (("shape", Shape), ("mean", c.c_double), ("deviation", c.c_double))


def shape(sizes: Sequence[int]) -> Shape:
    return Shape(len(sizes), tuple(sizes))


def arg(value: Handle | float) -> Arg:
    return Arg(TENSOR, Value(tensor=value)) if isinstance(value, Handle) else Arg(REAL, Value(real=value))


def handles(items: Sequence[Handle]) -> Any:
    return (Handle * len(items))(*items)


def convert(value: Any) -> Any:
    """A 64-bit integer in a register also serves a parameter of a narrower type."""
    if isinstance(value, list):
        return handles(value)
    return c.c_double(value) if isinstance(value, float) else c.c_int64(value) if isinstance(value, int) else value


class Library:
    """One context. It loads the GPT of the examples, and through that the library."""

    def __init__(self, path: Path) -> None:
        self.symbols = c.CDLL(str(path))
        self.ctx = self.call("te_open", None)
        self.require(bool(self.ctx))

    def call(self, name: str, *arguments: Any, returns: Any = Handle) -> Any:
        function = getattr(self.symbols, name)
        function.restype = returns
        return function(*map(convert, arguments))

    def require(self, condition: bool) -> None:
        if not condition:
            raise RuntimeError(self.call("te_last_error", returns=c.c_char_p).decode())

    def do(self, name: str, *arguments: Any) -> None:
        """Call a function that returns a status."""
        self.require(self.call(name, *arguments, returns=c.c_int) == 0)

    def tensor(self, array: NDArray[Any]) -> Any:
        data = array.tobytes()
        return self.call("te_from_host", self.ctx, TYPES[array.dtype.name], shape(array.shape), data)

    def read(self, tensor: Handle) -> NDArray[Any]:
        self.do("te_check", tensor)
        own, code = self.call("te_shape_of", tensor, returns=Shape), self.call("te_dtype_of", tensor, returns=c.c_int)
        array: NDArray[Any] = np.empty(own.dim[: own.rank], next(name for name in TYPES if TYPES[name] == code))
        self.do("te_read", tensor, Handle(array.ctypes.data), array.nbytes)
        return array

    def gradients(self, y: Handle, weights: NDArray[Any], inputs: list[Handle]) -> list[Handle]:
        """Of sum(y * weights)."""
        loss = self.call("te_sum", self.call("te_mul", arg(y), arg(self.tensor(weights))), Axes(-1))
        results = (Handle * len(inputs))()
        self.do("te_grad", loss, len(inputs), inputs, results)
        return list(results)

    def optimizer(self, method: int, parameters: list[Handle], **settings: float) -> Any:
        options = self.call("te_optimizer_defaults", method, returns=Options)
        for name, value in settings.items():
            setattr(options, name, value)
        optimizer = self.call("te_optimizer_new", options, len(parameters), parameters)
        self.require(bool(optimizer))
        return optimizer
