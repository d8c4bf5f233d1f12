"""NumPy, working in place wherever that saves a temporary."""

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_info

from peers import formulas as f
from peers.peer import NARROW_FLOATS, Array, Input, Step, UnsupportedError


def adamw(*arrays: Array) -> list[Array]:
    weights, firsts, seconds, gradients = f.adamw_groups(arrays)
    for w, m, v, g in zip(weights, firsts, seconds, gradients, strict=True):
        scratch = g * (1 - f.BETA1)
        m *= f.BETA1
        m += scratch
        np.square(g, out=scratch)
        scratch *= 1 - f.BETA2
        v *= f.BETA2
        v += scratch
        np.sqrt(v, out=scratch)
        scratch += f.ADAM_EPSILON / f.UNBIAS**0.5
        np.divide(m, scratch, out=scratch)
        scratch *= f.STEP_SIZE / f.UNBIAS**0.5
        w *= 1 - f.RATE * f.DECAY
        w -= scratch
    return weights + firsts + seconds


def bias_gelu(x: Array, bias: Array) -> Array:
    x = x + bias
    y = x * x
    y *= 0.044715 * f.GELU_SCALE
    y += f.GELU_SCALE
    y *= x
    np.tanh(y, out=y)
    y += 1
    y *= x
    y *= 0.5
    return y


def softmax(x: Array) -> Array:
    y = x - x.max(-1, keepdims=True)
    np.exp(y, out=y)
    y *= 1 / y.sum(-1, keepdims=True)
    return y


def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    y = x - x.mean(-1, keepdims=True)
    y *= (np.einsum("ij,ij->i", y, y)[:, None] / x.shape[-1] + f.EPSILON) ** -0.5
    y *= gain
    y += bias
    return y


def scatter_add(table: Array, index: Array, values: Array) -> Array:
    y = table.copy()
    np.add.at(y, index, values)
    return y


def matmul_bias_relu(a: Array, b: Array, bias: Array) -> Array:
    y = a @ b
    y += bias
    return np.maximum(y, 0, out=y)


def conv_relu(x: Array, filters: Array) -> Array:
    windows = sliding_window_view(x, filters.shape[2:], axis=(2, 3)).transpose(0, 1, 4, 5, 2, 3)
    y = filters.reshape(len(filters), -1) @ windows.reshape(len(x), filters[0].size, -1)
    return np.maximum(y, 0, out=y)


class NumPy:
    """Implements Peer."""

    def describe(self) -> str:
        pools = (f"{p['internal_api']} {p['version']}, kernel {p.get('architecture')}" for p in threadpool_info())
        return ", ".join([f"NumPy {np.__version__}", *pools])

    def prepare(self, formula: str, inputs: list[Input], overwrites: list[int]) -> Step:
        if any(x.type in NARROW_FLOATS for x in inputs):
            raise UnsupportedError
        return partial(f.find(formula, globals(), np), *(x.make(np) for x in inputs))

    def wait(self, result: Any) -> None:
        pass

    def pick(self, array: Array, indices: list[int]) -> list[float]:
        return [float(x) for x in np.ravel(array)[indices]]

    def peak_bytes(self, step: Step) -> int:
        raise UnsupportedError
