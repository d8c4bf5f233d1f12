#!/usr/bin/env python3
"""Times tensorexpr beside its peers: interleaved, on equal data and threads, with every result checked."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

OURS = "tensorexpr"
CPU_PEERS = ["eigen", "openblas", "numpy", "torch", "torch.compile", "jax"]
GPU_PEERS = ["torch", "torch.compile", "torch.graph", "jax"]
HERE = Path(__file__).resolve().parent

BATCHES = 3  # timed in each turn, after one that warms the caches
SETTLE = 0.04  # seconds for the last contestant's threads to stop spinning
GPU_WARM_UP = 1.0

# Without these, glibc maps and unmaps each large array, and Python peers would be timed on page faults.
MALLOC_TUNABLES = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000:glibc.malloc.hugetlb=1"


class FailureError(Exception):
    """A contestant gave a wrong result, or none."""


class Contestant:
    """A process that speaks the protocol of subject.h."""

    def __init__(self, name: str, process: "subprocess.Popen[str]", wants_json: bool) -> None:
        assert process.stdin and process.stdout
        self.name, self.requests, self.answers, self.wants_json = name, process.stdin, process.stdout, wants_json
        self.description = self.answers.readline().strip()
        if not self.description:
            sys.exit(f"{name} did not start")
        self.steps = 1

    def ask(self, request: str) -> float | None:
        """Return the seconds that the request took, or None if it was skipped."""
        try:
            print(request, file=self.requests, flush=True)
        except BrokenPipeError:
            sys.exit(f"{self.name} has died")
        verdict, _, rest = self.answers.readline().strip().partition(" ")
        if verdict not in ("ok", "skip"):
            raise FailureError(rest or "it died")
        return float(rest) if verdict == "ok" else None

    def load(self, problem: dict[str, Any]) -> float | None:
        self.steps = 1
        return self.ask(f"load {json.dumps(problem) if self.wants_json else problem['name']}")

    def batch(self) -> float:
        seconds = self.ask(f"run {self.steps}")
        assert seconds is not None
        return seconds

    def turn(self, batch_seconds: float, warm_up: float) -> list[float]:
        """Warm up while fitting the batch to its time, then return the seconds per step of a few batches."""
        time.sleep(SETTLE)
        end = time.monotonic() + warm_up
        while (seconds := self.batch()) < batch_seconds * 0.7 or time.monotonic() < end:
            self.steps = math.ceil(self.steps * min(batch_seconds / seconds, 10))
        return [self.batch() / self.steps for _ in range(BATCHES)]


@dataclass
class Row:
    problem: str
    seconds: dict[str, float] = field(default_factory=dict)
    load_seconds: dict[str, float] = field(default_factory=dict)  # data, compiling, the first step and its check
    failures: dict[str, str] = field(default_factory=dict)
    best_peer: str | None = None
    speedup: float | None = None  # the best peer's time over ours


def measure(problem: dict[str, Any], contestants: list[Contestant], options: argparse.Namespace) -> Row:
    row = Row(problem["name"])
    times: dict[Contestant, list[float]] = {}
    for contestant in contestants:
        try:
            if (seconds := contestant.load(problem)) is not None:
                times[contestant], row.load_seconds[contestant.name] = [], seconds
        except FailureError as failure:
            row.failures[contestant.name] = str(failure)
    warm_up = GPU_WARM_UP if options.on_gpu else 0
    for contestant in list(times) * options.rounds:
        try:
            times[contestant] += contestant.turn(options.seconds / options.rounds / BATCHES, warm_up)
        except FailureError as failure:
            row.failures[contestant.name] = str(failure)
        warm_up = 0
    row.seconds = {c.name: statistics.median(t) for c, t in times.items() if c.name not in row.failures}
    peers = [name for name in row.seconds if name != OURS]
    if peers and OURS in row.seconds:
        row.best_peer = min(peers, key=row.seconds.__getitem__)
        row.speedup = row.seconds[row.best_peer] / row.seconds[OURS]
    return row


def environment(name: str, threads: int) -> dict[str, str]:
    """Let each BLAS pick its own kernel, and give everyone the same threads."""
    variables = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    variables |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(threads))
    if name != OURS:
        variables |= {"GLIBC_TUNABLES": MALLOC_TUNABLES, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return variables


def start(name: str, options: argparse.Namespace, stack: ExitStack) -> Contestant:
    in_python = name not in (OURS, "eigen", "openblas")
    if in_python:
        command = [sys.executable, "-m", "peers.worker", name, "cuda" if options.on_gpu else "cpu"]
    elif name == OURS:
        command = [str(options.bin / "te-bench"), "--serve", "--device", options.device]
    else:
        command = [str(options.bin / f"te-bench-{name}")]
    variables = environment(name, options.threads)
    if name == "openblas":
        variables |= openblas_kernel(command, variables)
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=HERE, env=variables
    )
    return Contestant(name, stack.enter_context(process), in_python)


def openblas_kernel(command: list[str], variables: dict[str, str]) -> dict[str, str]:
    """An OpenBLAS older than the processor falls back to SSE3; name the kernel that it should have picked."""
    if "Prescott" not in subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, env=variables):
        return {}
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512vl" in flags:
        return {"OPENBLAS_CORETYPE": "SkylakeX"}
    return {"OPENBLAS_CORETYPE": "Haswell"} if "avx2" in flags else {}


def list_problems(options: argparse.Namespace) -> list[dict[str, Any]]:
    command = [str(options.bin / "te-bench"), "--describe", "--device", options.device, options.pattern]
    command += ["--headline"] * options.headline + ["--sizes", options.sizes] * bool(options.sizes)
    listing = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if listing.returncode:
        sys.exit(listing.returncode)
    return [json.loads(line) for line in listing.stdout.splitlines()]


def format_time(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-4 else f"{seconds * 1e3:.3f} ms"


def print_row(row: Row, names: list[str]) -> None:
    cells = (
        format_time(row.seconds[name]) if name in row.seconds else "failed" if name in row.failures else "-"
        for name in names
    )
    verdict = f"{row.speedup:7.2f}x {row.best_peer}" if row.speedup else ""
    print(f"{row.problem:34}{''.join(f'{cell:>14}' for cell in cells)}{verdict}", flush=True)
    for name, failure in row.failures.items():
        print(f"    {name}: {failure}", flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default=".", help="a regular expression for the problems' names")
    parser.add_argument("--peers", default="all", help=f"'all', or any of {','.join(CPU_PEERS)},torch.graph")
    parser.add_argument("--device", default=os.environ.get("TE_DEVICE") or "cpu", help="on a GPU, peers use CUDA")
    parser.add_argument("--sizes", help="any of cache,memory,gpu")
    parser.add_argument("--headline", action="store_true", help="only the headline workloads")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=0.2, help="time spent on each figure")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each contestant takes")
    parser.add_argument("--json", type=Path, help="also write the results there")
    parser.add_argument("--chart", type=Path, help="draw the results there, as .svg or .png")
    parser.add_argument("--bin", type=Path, default=HERE, help="the folder of te-bench")
    options = parser.parse_args()
    options.bin = options.bin.resolve()
    options.on_gpu = options.device != "cpu"
    known = GPU_PEERS if options.on_gpu else CPU_PEERS
    options.peers = known if options.peers == "all" else options.peers.split(",")
    if not set(options.peers) <= set(known):
        parser.error(f"the peers on this device are {','.join(known)}")
    if min(options.threads, options.rounds, options.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    return options


def main() -> int:
    options = parse_options()
    # JAX has no setting for its threads, so every contestant is held to the same processors.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    problems, names = list_problems(options), [OURS, *options.peers]
    rows = []
    with ExitStack() as stack:
        contestants = [start(name, options, stack) for name in names]
        for contestant in contestants:
            print(f"{contestant.name}: {contestant.description}")
        print(f"\n{'problem':34}{''.join(f'{name:>14}' for name in names)}  against the best peer")
        for problem in problems:
            rows.append(measure(problem, contestants, options))
            print_row(rows[-1], names)

    speedups = [row.speedup for row in rows if row.speedup]
    mean = statistics.geometric_mean(speedups) if speedups else None
    if mean:
        print(f"\ngeometric mean {mean:.2f}x over {len(speedups)} problems; lowest {min(speedups):.2f}x")
    report = {
        "contestants": {contestant.name: contestant.description for contestant in contestants},
        "geometric_mean": mean,
        "results": [asdict(row) for row in rows],
    }
    if options.json:
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    if options.chart and mean:
        from chart import draw

        draw(report, options.chart)
    return 1 if any(row.failures for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
