"""Runs one peer for compare.py, in the protocol of subject.h, except that `load` names a problem in JSON."""

import json
import os
import sys
import time
from typing import Any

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


def load(peer: Peer, problem: dict[str, Any]) -> Step:
    """Prepare a problem, run its first step and check the result."""
    inputs = [Input(stream, **spec) for stream, spec in enumerate(problem["inputs"])]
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


def answer(peer: Peer, loaded: list[Step], request: str, argument: str) -> float:
    if request == "peak":
        return peer.peak_bytes(loaded[0])
    start = time.perf_counter()
    if request == "load":
        loaded.clear()
        loaded.append(load(peer, json.loads(argument)))
    else:
        run(peer, loaded[0], int(argument))
    return time.perf_counter() - start


def serve(name: str, device: str) -> None:
    # Libraries print as they please, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    peer = make_peer(name, device)
    print(peer.describe(), file=answers)
    loaded: list[Step] = []
    for line in sys.stdin:
        request, _, argument = line.strip().partition(" ")
        try:
            print(f"ok {answer(peer, loaded, request, argument):.9f}", file=answers)
        except UnsupportedError:
            print("skip", file=answers)
        except Exception as error:  # one problem's failure is a result, and the others still run
            print("fail", " ".join(str(error).split())[:300] or repr(error), file=answers)


if __name__ == "__main__":
    serve(sys.argv[1], sys.argv[2])
