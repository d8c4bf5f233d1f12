"""Who takes part in compare.py, and how each is started."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from contestant import Contestant

OURS = "tensorexpr"
CPU_PEERS = ["eigen", "openblas", "numpy", "torch", "torch.compile", "jax"]
GPU_PEERS = ["torch", "torch.compile", "torch.graph", "jax", "ggml"]
COMPILED_PEERS = ["torch.compile", "torch.graph"]  # they share a cache on disk

# Without these, glibc maps and unmaps each large array, and Python peers would be timed on page faults.
MALLOC_TUNABLES = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000:glibc.malloc.hugetlb=1"


def environment(name: str, options: argparse.Namespace) -> dict[str, str]:
    """Let each BLAS pick its own kernel in true f32, and give everyone the same threads."""
    dropped = ("OPENBLAS_", "TORCH_ALLOW_TF32")
    variables = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
    variables |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], str(options.threads))
    if options.on_gpu:
        return variables | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    variables.setdefault("KINETO_LOG_LEVEL", "6")  # silences the profiler that finds PyTorch's peak memory
    return variables if name == OURS else variables | {"GLIBC_TUNABLES": MALLOC_TUNABLES}


def openblas_kernel(program: str, variables: dict[str, str]) -> dict[str, str]:
    """An OpenBLAS older than the processor falls back to SSE3; name the kernel that it should have picked."""
    if "Prescott" not in subprocess.check_output([program], stdin=subprocess.DEVNULL, text=True, env=variables):
        return {}
    flags = Path("/proc/cpuinfo").read_text().split()
    if "avx512vl" in flags:
        return {"OPENBLAS_CORETYPE": "SkylakeX"}
    return {"OPENBLAS_CORETYPE": "Haswell"} if "avx2" in flags else {}


def processes_of(name: str, options: argparse.Namespace) -> list[Contestant]:
    """ggml has one process for each precision, and each skips the other's problems. The others have one."""
    variables, program = environment(name, options), str(options.bin / f"te-bench-{name}")
    if name == OURS:
        commands = [[str(options.bin / "te-bench"), "--serve", "--device", options.device]]
    elif name == "ggml":
        commands = [[program, "f32"], [program, "16-bit"]]
    elif name in ("eigen", "openblas"):
        commands = [[program]]
    else:
        command = [sys.executable, "-m", "peers.worker", name, "cuda" if options.on_gpu else "cpu"]
        return [Contestant(name, command, variables, options.timeout, wants_json=True)]
    if name == "openblas" and Path(program).exists():
        variables |= openblas_kernel(program, variables)
    return [Contestant(name, command, variables, options.timeout) for command in commands]
