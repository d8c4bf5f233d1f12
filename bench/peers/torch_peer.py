"""PyTorch with its built-in layers and fused optimizer: eager, compiled, and compiled inside a CUDA graph."""

import gc
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from torch._inductor import config as inductor_config
from torch._inductor.cpu_vec_isa import pick_vec_isa
from torch.nn import functional

from peers import formulas as f
from peers import torch_models
from peers.peer import Array, Formula, Input, Step, UnsupportedError


def adamw(*arrays: Array) -> list[Array]:
    """The form that torch.compile turns into few kernels, as it does torch.optim.AdamW."""
    weights, firsts, seconds, gradients = f.adamw_groups(arrays)
    torch._foreach_lerp_(firsts, gradients, 1 - f.BETA1)
    torch._foreach_mul_(seconds, f.BETA2)
    torch._foreach_addcmul_(seconds, gradients, gradients, 1 - f.BETA2)
    roots = torch._foreach_add(torch._foreach_sqrt(torch._foreach_mul(seconds, f.UNBIAS)), f.ADAM_EPSILON)
    torch._foreach_mul_(weights, 1 - f.RATE * f.DECAY)
    torch._foreach_addcdiv_(weights, firsts, roots, -f.STEP_SIZE)
    return weights + firsts + seconds


def fused_adamw(arrays: list[Array]) -> Step:
    """The kernel of torch.optim.AdamW(fused=True), without the optimizer's bookkeeping."""
    weights, firsts, seconds, gradients = f.adamw_groups(arrays)
    steps = [torch.tensor(float(f.STEP), device=w.device) for w in weights]
    overwritten = weights + firsts + seconds

    def step() -> list[Array]:
        torch._fused_adamw_(
            weights, gradients, firsts, seconds, [], steps,
            lr=f.RATE, beta1=f.BETA1, beta2=f.BETA2, weight_decay=f.DECAY, eps=f.ADAM_EPSILON,
            amsgrad=False, maximize=False,
        )  # fmt: skip
        return overwritten

    return step


def transfer(target: Array, source: Array) -> list[Array]:
    return [target.copy_(source)]


def five_ops(a: Array, b: Array, c: Array) -> Array:
    return torch.relu((a * b + c) * 0.5 - a)


def triad(a: Array, b: Array) -> Array:
    return torch.add(a, b, alpha=3)


def bias_gelu(x: Array, bias: Array) -> Array:
    return functional.gelu(x + bias, approximate="tanh")


def swiglu(gate: Array, x: Array) -> Array:
    return functional.silu(gate).mul_(x)


def gather(table: Array, index: Array, values: Array) -> Array:
    return torch.add(values, table.index_select(0, index), alpha=8)


def scatter_add(table: Array, index: Array, values: Array) -> Array:
    return table.index_add(0, index, values)


def softmax(x: Array) -> Array:
    return torch.softmax(x, -1)


def layer_norm(x: Array, gain: Array, bias: Array) -> Array:
    return functional.layer_norm(x, gain.shape, gain, bias, f.EPSILON)


def standardize(x: Array) -> Array:
    return functional.batch_norm(x, None, None, training=True, eps=f.EPSILON)


def rms_norm(x: Array, gain: Array) -> Array:
    return functional.rms_norm(x, gain.shape, gain, f.EPSILON)


def cross_entropy(x: Array, label: Array) -> Array:
    return functional.cross_entropy(x, label[:, 0], reduction="none")


def squared_error(a: Array, b: Array) -> Array:
    return functional.mse_loss(a, b)


def nearest_by_cdist(points: Array, centres: Array) -> Array:
    return torch.cdist(points, centres).amin(-1).square()


def max_pool(x: Array) -> Array:
    return functional.max_pool2d(x, 3, 2)


def cross_map(x: Array) -> Array:
    squares = functional.pad(x * x, (0, 0, 2, 2))
    energy = squares[:, :-4] + squares[:, 1:-3] + squares[:, 2:-2] + squares[:, 3:-1] + squares[:, 4:]
    return x * (2 + 0.2 * energy) ** -0.75


def matmul(a: Array, b: Array) -> Array:
    if b.shape[-1] == 1:
        return torch.mv(a, b[:, 0])
    return torch.mv(b.T, a[0]) if a.shape[-2] == 1 else a @ b


def matmul_bias_relu(a: Array, b: Array, bias: Array) -> Array:
    return torch._addmm_activation(bias, a, b)


def attention(q: Array, k: Array, v: Array) -> Array:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def conv_relu(x: Array, filters: Array) -> Array:
    return functional.conv2d(x, filters).relu_()


def peak_of_host_allocations(step: Step, optimizer: torch.optim.Optimizer) -> int:
    """The most bytes that the tensors made by one step hold at once."""
    optimizer.zero_grad()  # the profiler miscounts a block that is not both made and freed while it runs
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        step()
        optimizer.zero_grad()
    events: Any = profile.profiler
    changes = sorted((e.start_ns(), e.nbytes()) for e in events.kineto_results.events() if e.name() == "[memory]")
    return int(max(accumulate(change for _, change in changes)))


class Eager:
    """Implements Peer."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.host_peak: Callable[[], int] | None = None  # measures the last training step
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False

    def describe(self) -> str:
        if self.device == "cuda":
            return f"PyTorch {torch.__version__}, {torch.cuda.get_device_name()}"
        capability = torch.backends.cpu.get_cpu_capability()
        return f"PyTorch {torch.__version__}, {capability}, {torch.get_num_threads()} threads"

    def upload(self, inputs: list[Input]) -> list[Array]:
        arrays = []
        for x in inputs:
            values = x.make(torch, device=self.device)
            arrays.append(values.to("cpu" if x.on_host else self.device, getattr(torch, x.type), copy=True))
        return arrays

    def forget(self) -> None:
        """Free what earlier problems left on the GPU, so that no peak counts it."""
        if self.device == "cuda":
            gc.collect()
            torch._C._cuda_clearCublasWorkspaces()
            torch.cuda.empty_cache()

    def training_step(self, loss_of: Formula, arrays: list[Array], capturable: bool = False) -> Step:
        _, examples, labels, *weights = arrays
        for w in weights:
            w.requires_grad_()
        optimizer = torch.optim.AdamW(weights, torch_models.RATE, fused=True, capturable=capturable)

        def step() -> list[Array]:
            optimizer.zero_grad()
            loss = loss_of(weights, examples, labels)
            loss.backward()
            optimizer.step()
            return [loss.detach()]

        if self.device != "cuda":
            lasting = examples.nbytes + labels.nbytes + 3 * sum(w.nbytes for w in weights)  # with AdamW's two moments
            self.host_peak = lambda: lasting + peak_of_host_allocations(step, optimizer)
        return step

    def prepare(self, formula: str, inputs: list[Input], overwrites: list[int]) -> Step:
        self.forget()
        if formula in torch_models.LOSSES:
            return self.training_step(torch_models.LOSSES[formula], self.upload(inputs))
        if formula == "adamw":
            return fused_adamw(self.upload(inputs))
        function = nearest_by_cdist if formula == "nearest" else f.find(formula, globals(), torch)
        return partial(function, *self.upload(inputs))

    def wait(self, result: Any) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def pick(self, array: Array, indices: list[int]) -> list[float]:
        return [float(x) for x in array.flatten()[indices].cpu()]

    def peak_bytes(self, step: Step) -> int:
        """Of a later step, as the first also holds what tuning needs."""
        if self.host_peak:
            return self.host_peak()
        torch.cuda.reset_peak_memory_stats()
        self.wait(step())
        return int(torch.cuda.max_memory_allocated())


class Compiled(Eager):
    """torch.compile, specialised to each problem's sizes."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        # Processes that compile ahead share the GPU, so what they find by timing kernels must not be kept.
        inductor_config.autotune_local_cache = False

    def describe(self) -> str:
        if self.device == "cuda":
            return super().describe()
        if not pick_vec_isa():
            raise RuntimeError("torch.compile would emit scalar code here, which is no fair peer")
        return f"{super().describe()}, generating {pick_vec_isa()}"

    def compile(self, formula: str) -> Formula:
        if formula == "transfer":
            raise UnsupportedError
        function = torch_models.LOSSES.get(formula) or f.find(formula, globals(), torch)
        torch.compiler.reset()
        self.forget()
        compiled: Formula = torch.compile(function, dynamic=False, fullgraph=True)
        return compiled

    def compiled_step(self, formula: str, inputs: list[Input], capturable: bool = False) -> tuple[Step, list[Array]]:
        function, arrays = self.compile(formula), self.upload(inputs)
        if formula in torch_models.LOSSES:
            return self.training_step(function, arrays, capturable), arrays
        return partial(function, *arrays), arrays

    def prepare(self, formula: str, inputs: list[Input], overwrites: list[int]) -> Step:
        return self.compiled_step(formula, inputs)[0]


class Graphed(Compiled):
    """The compiled step replayed as a CUDA graph."""

    captured_peak = 0

    def rehearse(self, step: Step, stream: Any) -> None:
        """A capture cannot compile or make the optimizer's state, so a few steps go before it."""
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(3):
                step()
        torch.cuda.synchronize()

    def restore(self, arrays: list[Array], inputs: list[Input]) -> None:
        for array, x in zip(arrays, inputs, strict=True):
            array.detach().copy_(x.make(torch, device=self.device))

    def prepare(self, formula: str, inputs: list[Input], overwrites: list[int]) -> Step:
        captured, arrays = self.compiled_step(formula, inputs, capturable=True)
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self.rehearse(captured, stream)
        self.restore(arrays, inputs)
        torch.cuda.reset_peak_memory_stats()
        with torch.cuda.graph(graph, stream=stream):
            result = captured()
        self.captured_peak = torch.cuda.max_memory_allocated()

        def step(_alive: Any = (captured, arrays)) -> Any:
            graph.replay()
            return result

        return step

    def peak_bytes(self, step: Step) -> int:
        """A replay allocates nothing, and uses what its capture did."""
        return self.captured_peak
