"""What a peer is given, and what it provides."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol

Array = Any
Formula = Callable[..., Any]
Step = Callable[[], Any]

NARROW_FLOATS = ("float16", "bfloat16")
RANDOM_BITS = {"int8": 8, "uint8": 8, "int32": 32} | dict.fromkeys(NARROW_FLOATS, 8)  # the other types have 24
WORD = 2**32 - 1


@dataclass
class Input:
    """An array of the values that bench_value in problem.c gives."""

    stream: int
    type: str
    shape: list[int]
    low: float
    high: float
    on_host: bool

    def values_at(self, xp: ModuleType, positions: Array) -> Array:
        bits = positions + 0x9E3779B9 * (self.stream + 1) & WORD
        bits = (bits ^ bits >> 16) * 0x85EBCA6B & WORD
        bits = (bits ^ bits >> 13) * 0xC2B2AE35 & WORD
        width = RANDOM_BITS.get(self.type, 24)
        steps = xp.asarray((bits ^ bits >> 16) >> (32 - width), dtype=xp.float64)
        real = self.low + (self.high - self.low) / 2**width * steps
        return xp.floor(real) if "int" in self.type else xp.asarray(real, dtype=xp.float32)

    def make(self, xp: ModuleType, **place: str) -> Array:
        """Compute them by numpy, or by torch on a `device`. Those of a 16-bit type are held in float32."""
        count, piece = math.prod(self.shape), 1 << (24 if place.get("device") == "cuda" else 15)
        values = xp.empty(count, dtype=getattr(xp, "float32" if self.type in NARROW_FLOATS else self.type), **place)
        for first in range(0, count, piece):
            positions = xp.arange(first, min(first + piece, count), dtype=xp.int64, **place)
            values[first : first + piece] = self.values_at(xp, positions)
        return values.reshape(self.shape)


class UnsupportedError(Exception):
    """The peer has no way to compute this problem."""


class Peer(Protocol):
    """A library under comparison."""

    def describe(self) -> str:
        """Its version, and whatever shows that it runs at its best."""

    def prepare(self, formula: str, inputs: list[Input], overwrites: list[int]) -> Step:
        """Return a step, which gives its result, or a list of the inputs that it overwrites."""

    def wait(self, result: Any) -> None:
        """Return once the step that gave `result` has finished."""

    def pick(self, array: Array, indices: list[int]) -> list[float]:
        """Return the elements at row-major positions."""

    def peak_bytes(self, step: Step) -> int:
        """Return the most memory that a step's arrays hold, or raise UnsupportedError."""
