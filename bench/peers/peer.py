"""What a peer is given, and what it provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = Any
Formula = Callable[..., Any]
Step = Callable[[], Any]


@dataclass
class Input:
    """An input's values. Those of a 16-bit type are held in float32."""

    values: NDArray[np.generic]
    type: str
    on_host: bool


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
