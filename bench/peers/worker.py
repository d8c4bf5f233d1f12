"""Runs one peer for compare.py, in the protocol of subject.h, except that `load` names a problem in JSON."""

import json
import math
import os
import sys
import time
from typing import Any

import numpy as np

from peers.peer import Input, Peer, Step, UnsupportedError


def make_peer(name: str, device: str) -> Peer:
    """Import only the library that is asked for."""
    if name == "numpy":
        from peers.numpy_peer import NumPy

        return NumPy()
    if name == "jax":
        from peers.jax_peer import Jax

        return Jax(device)
    from peers.torch_peer import Compiled, Eager, Graphed

    return {"torch": Eager, "torch.compile": Compiled, "torch.graph": Graphed}[name](device)


def make_input(stream: int, spec: dict[str, Any]) -> Input:
    """Make the values that bench_value in problem.c makes."""
    is_narrow = spec["type"] in ("float16", "bfloat16")
    width, piece = 8 if is_narrow else {"int8": 8, "uint8": 8, "int32": 32}.get(spec["type"], 24), 1 << 15
    values = np.empty(math.prod(spec["shape"]), "float32" if is_narrow else spec["type"])
    for first in range(0, len(values), piece):
        bits = np.arange(first, min(first + piece, len(values)), dtype=np.uint32)
        bits += np.uint32(0x9E3779B9 * (stream + 1) % 2**32)
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
        real = spec["low"] + (spec["high"] - spec["low"]) / 2**width * ((bits ^ bits >> 16) >> (32 - width))
        values[first : first + piece] = np.floor(real) if "int" in spec["type"] else real.astype(np.float32)
    return Input(values.reshape(spec["shape"]), spec["type"], spec["on_host"])


def load(peer: Peer, problem: dict[str, Any]) -> Step:
    """Prepare a problem, run its first step and check the result."""
    inputs = [make_input(stream, spec) for stream, spec in enumerate(problem["inputs"])]
    step = peer.prepare(problem["formula"], inputs, problem["overwrites"])
    for output, array in enumerate(step() if problem["overwrites"] else [step()]):
        samples = [sample[1:] for sample in problem["samples"] if sample[0] == output]
        for got, (index, value, tolerance) in zip(peer.pick(array, [s[0] for s in samples]), samples, strict=True):
            if not abs(got - value) <= tolerance:
                raise ValueError(f"wrong result: element {index} of output {output} is {got:.9g}, not {value:.9g}")
    return step


def run(peer: Peer, step: Step, steps: int) -> None:
    for _ in range(steps - 1):
        step()
    peer.wait(step())


def serve(peer: Peer) -> None:
    # Libraries print as they please, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    print(peer.describe(), file=answers)
    loaded: list[Step] = []
    for line in sys.stdin:
        request, argument = line.split(" ", 1)
        start = time.perf_counter()
        try:
            if request == "load":
                loaded.clear()
                loaded.append(load(peer, json.loads(argument)))
            else:
                run(peer, loaded[0], int(argument))
            print(f"ok {time.perf_counter() - start:.9f}", file=answers)
        except UnsupportedError:
            print("skip", file=answers)
        except Exception as error:  # one problem's failure is a result, and the others still run
            print("fail", " ".join(str(error).split())[:300], file=answers)


if __name__ == "__main__":
    serve(make_peer(sys.argv[1], sys.argv[2]))
