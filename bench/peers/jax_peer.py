"""JAX under jit, with overwritten inputs donated."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peers import formulas as f
from peers.peer import Array, Input, Step, UnsupportedError


def scatter_add(table: Array, index: Array, values: Array) -> Array:
    return table.at[index].add(values)


def attention(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v)), is_causal=True).swapaxes(1, 2)


def conv_relu(x: Array, filters: Array) -> Array:
    return jnp.maximum(jax.lax.conv(x, filters, (1, 1), "VALID"), 0)


class Jax:
    """Implements Peer."""

    def __init__(self, device: str) -> None:
        jax.config.update("jax_platforms", device)
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")

    def describe(self) -> str:
        return f"JAX {jax.__version__}, {jax.devices()[0].device_kind}"

    def prepare(self, formula: str, inputs: list[Input], overwrites: list[int]) -> Step:
        jax.clear_caches()
        function = jax.jit(f.find(formula, globals(), jnp), donate_argnums=tuple(overwrites))
        arrays = [jnp.array(x.make(np), dtype=x.type) for x in inputs]
        if not overwrites:
            return partial(function, *arrays)

        def step() -> Any:
            results = function(*arrays)
            for position, result in zip(overwrites, results, strict=True):
                arrays[position] = result
            return results

        return step

    def wait(self, result: Any) -> None:
        jax.block_until_ready(result)

    def pick(self, array: Array, indices: list[int]) -> list[float]:
        return [float(x) for x in np.ravel(np.asarray(array))[indices]]

    def peak_bytes(self, step: Step) -> int:
        raise UnsupportedError
