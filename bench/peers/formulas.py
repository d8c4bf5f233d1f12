"""Each workload as a plain expression over `xp`, which is numpy, torch or jax.numpy.

A peer that has a faster way to say one, such as a built-in or an in-place form, defines a function of the same name
in its own module.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from types import ModuleType

from peers.peer import Array, Formula, UnsupportedError

EPSILON = 1e-5
GELU_SCALE = math.sqrt(2 / math.pi)

RATE, BETA1, BETA2, ADAM_EPSILON, DECAY, STEP = 0.01, 0.9, 0.999, 1e-8, 0.1, 10
STEP_SIZE, UNBIAS = RATE / (1 - BETA1**STEP), 1 / (1 - BETA2**STEP)


def find(name: str, own: Mapping[str, Formula], xp: ModuleType) -> Formula:
    """Return the peer's own form of a formula, else the plain one."""
    if name in own:
        return own[name]
    if name in globals():
        return partial(globals()[name], xp)
    raise UnsupportedError


def adamw_groups(arrays: Sequence[Array]) -> list[list[Array]]:
    """Split AdamW's inputs into weights, first moments, second moments and gradients."""
    count = len(arrays) // 4
    return [list(arrays[role * count : (role + 1) * count]) for role in range(4)]


def adamw(xp: ModuleType, *arrays: Array) -> list[Array]:
    weights, firsts, seconds, gradients = adamw_groups(arrays)
    for i, g in enumerate(gradients):
        firsts[i] = BETA1 * firsts[i] + (1 - BETA1) * g
        seconds[i] = BETA2 * seconds[i] + (1 - BETA2) * (g * g)
        change = STEP_SIZE * firsts[i] / (xp.sqrt(seconds[i] * UNBIAS) + ADAM_EPSILON)
        weights[i] = (1 - RATE * DECAY) * weights[i] - change
    return weights + firsts + seconds


def five_ops(xp: ModuleType, a: Array, b: Array, c: Array) -> Array:
    return xp.maximum((a * b + c) * 0.5 - a, 0)


def triad(xp: ModuleType, a: Array, b: Array) -> Array:
    return a + 3 * b


def bias_gelu(xp: ModuleType, x: Array, bias: Array) -> Array:
    x = x + bias
    return 0.5 * x * (1 + xp.tanh(GELU_SCALE * (x + 0.044715 * (x * x * x))))


def swiglu(xp: ModuleType, gate: Array, x: Array) -> Array:
    return gate / (1 + xp.exp(-gate)) * x


def haversine(xp: ModuleType, a: Array, b: Array, longitude_a: Array, longitude_b: Array) -> Array:
    h = xp.sin((a - b) * 0.5) ** 2 + xp.cos(a) * xp.cos(b) * xp.sin((longitude_a - longitude_b) * 0.5) ** 2
    return 2 * xp.arctan2(xp.sqrt(h), xp.sqrt(1 - h))


def transpose_add(xp: ModuleType, a: Array, b: Array) -> Array:
    return a + b.T


def stencil(xp: ModuleType, u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def rotary(xp: ModuleType, x: Array, cos: Array, sin: Array) -> Array:
    half = cos.shape[-1]
    a, b = x[..., :half], x[..., half:]
    return xp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def gather(xp: ModuleType, table: Array, index: Array, values: Array) -> Array:
    return table[index] * 8 + values


def softmax(xp: ModuleType, x: Array) -> Array:
    e = xp.exp(x - xp.amax(x, -1)[:, None])
    return e / e.sum(-1)[:, None]


def layer_norm(xp: ModuleType, x: Array, gain: Array, bias: Array) -> Array:
    centred = x - x.mean(-1)[:, None]
    return centred * ((centred * centred).mean(-1)[:, None] + EPSILON) ** -0.5 * gain + bias


def standardize(xp: ModuleType, x: Array) -> Array:
    centred = x - x.mean(0)
    return centred * ((centred * centred).mean(0) + EPSILON) ** -0.5


def rms_norm(xp: ModuleType, x: Array, gain: Array) -> Array:
    return x * ((x * x).mean(-1)[:, None] + EPSILON) ** -0.5 * gain


def column_sum(xp: ModuleType, x: Array) -> Array:
    return x.sum(0)


def cross_entropy(xp: ModuleType, x: Array, label: Array) -> Array:
    most = xp.amax(x, -1)
    return xp.log(xp.exp(x - most[:, None]).sum(-1)) + most - xp.take_along_axis(x, label, -1)[:, 0]


def squared_error(xp: ModuleType, a: Array, b: Array) -> Array:
    return ((a - b) ** 2).mean()


def argmax(xp: ModuleType, x: Array) -> Array:
    return x.argmax(-1)


def cumsum(xp: ModuleType, x: Array) -> Array:
    return x.cumsum(-1)


def nearest(xp: ModuleType, points: Array, centres: Array) -> Array:
    return xp.amin(((points[:, None] - centres) ** 2).sum(-1), -1)


def max_pool(xp: ModuleType, x: Array) -> Array:
    x = xp.maximum(xp.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
    return xp.maximum(xp.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2])


def cross_map(xp: ModuleType, x: Array) -> Array:
    squares = xp.pad(x * x, ((0, 0), (2, 2), (0, 0)))
    energy = squares[:, :-4] + squares[:, 1:-3] + squares[:, 2:-2] + squares[:, 3:-1] + squares[:, 4:]
    return x * (2 + 0.2 * energy) ** -0.75


def matmul(xp: ModuleType, a: Array, b: Array) -> Array:
    return a @ b


def matmul_tn(xp: ModuleType, a: Array, b: Array) -> Array:
    return a.T @ b


def matmul_nt(xp: ModuleType, a: Array, b: Array) -> Array:
    return a @ b.T


def matmul_bias_relu(xp: ModuleType, a: Array, b: Array, bias: Array) -> Array:
    return xp.maximum(a @ b + bias, 0)
