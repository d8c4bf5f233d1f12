"""Compares every layer, its gradients, every optimizer and the GPT's first losses with PyTorch's.

Run it with scripts/against-torch. TE_DEVICE chooses the device.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import optim
from torch.nn import functional

from binding import Attention, Library, Sliding, Weight, arg, shape
from peers import torch_models

Result = tuple[str, float, float]  # a name, the largest difference, and its limit
LIMIT = 2e-5

random = np.random.default_rng(1)


def noise(*sizes: int) -> Any:
    return random.standard_normal(sizes, dtype=np.float32)


def difference(ours: Any, theirs: Any) -> float:
    """Relative to the largest of PyTorch's elements. NaN fails every limit."""
    expected = theirs.detach().numpy()
    return float(np.abs(ours - expected).max() / np.abs(expected).max()) if ours.shape == expected.shape else np.inf


def layer(te: Library, name: str, theirs: Callable[..., Any], arrays: list[Any], *settings: Any) -> Result:
    """Compare a layer's value, and its gradient with respect to each float input."""
    inputs: list[Any] = [None if array is None else te.tensor(array) for array in arrays]
    floats = [i for i, array in enumerate(arrays) if array is not None and array.dtype == np.float32]
    tensors = [
        torch.tensor(array, dtype=torch.float64, requires_grad=True) if i in floats else torch.tensor(array)
        for i, array in enumerate(arrays)
        if array is not None
    ]
    y, expected = te.call(name, *inputs, *settings), theirs(*tensors)
    weights = noise(*expected.shape)
    gradients = te.gradients(y, weights, [inputs[i] for i in floats])
    wanted = torch.autograd.grad(expected, [t for t in tensors if t.requires_grad], torch.tensor(weights).double())
    pairs = zip([y, *gradients], [expected, *wanted], strict=True)
    return name, float(np.max([difference(te.read(ours), other) for ours, other in pairs])), LIMIT


def rotary(x: Any, positions: Any) -> Any:
    half = x.shape[-1] // 2
    angle = positions[:, None] * 10000.0 ** (-torch.arange(half).double() / half)
    turned = torch.complex(x[..., :half], x[..., half:]) * torch.polar(torch.ones_like(angle), angle)
    return torch.cat([turned.real, turned.imag], -1)


def linear_attention(triangle: Callable[[Any], Any], q: Any, k: Any, v: Any, state: Any, starts: Any) -> Any:
    document = starts.cumsum(-1)
    return (triangle(q @ k.mT) * (document[:, None] == document)) @ v + q @ state.mT


def dense_layers(te: Library) -> Iterator[Result]:
    x, gain, bias = noise(3, 17, 32), noise(32), noise(32)
    yield layer(te, "te_linear", lambda x, w, b: functional.linear(x, w.T, b), [x, noise(32, 9), noise(9)])
    yield layer(te, "te_layer_norm", lambda x, g, b: functional.layer_norm(x, [32], g, b), [x, gain, bias], 1e-5)
    yield layer(te, "te_rms_norm", lambda x, g: functional.rms_norm(x, [32], g, 1e-5), [x, gain], 1e-5)
    yield layer(te, "te_embedding", lambda t, i: functional.embedding(i, t), [x[0], random.integers(17, size=(5, 7))])
    yield layer(te, "te_rotary", rotary, [x, np.arange(3, 20)], 10000.0)
    loss = partial(functional.cross_entropy, reduction="none")
    yield layer(te, "te_cross_entropy", loss, [x[0], random.integers(32, size=17)])

    # The two libraries draw different masks, so PyTorch is given ours, and scales what is left.
    seed = arg(te.tensor(np.array(5)))
    mask = torch.tensor(te.read(te.call("te_dropout", te.tensor(np.ones_like(x)), 0.3, seed)) != 0)
    scale = functional.dropout(torch.ones(100).double(), 0.3).max()
    yield layer(te, "te_dropout", lambda x: x * mask * scale, [x], 0.3, seed)

    operands = [noise(2, 300, 8), noise(2, 300, 8), noise(2, 300, 5), noise(2, 5, 8), random.random(300) < 0.01]
    yield layer(te, "te_linear_attention", partial(linear_attention, torch.tril), operands)
    yield layer(te, "te_linear_attention_suffix", partial(linear_attention, torch.triu), operands)


def attention_layers(te: Library) -> Iterator[Result]:
    operands = [noise(2, 4, 150, 16), noise(2, 2, 150, 16), noise(2, 2, 150, 24)]
    attend = partial(functional.scaled_dot_product_attention, enable_gqa=True)
    yield layer(te, "te_attention", partial(attend, is_causal=True), operands, ctypes.byref(Attention(causal=1)))

    documents, slopes = np.arange(150) // 70, np.array([0.5, 0.25, 0.125, 0.0625], np.float32)
    distance = np.abs(np.arange(150)[:, None] - np.arange(150))
    bias = torch.tensor(np.where(documents[:, None] == documents, -slopes[:, None, None] * distance, -np.inf))
    options = Attention(0.3, 0, te.tensor(documents), te.tensor(slopes))
    yield layer(te, "te_attention", partial(attend, attn_mask=bias, scale=0.3), operands, ctypes.byref(options))


def image_layers(te: Library) -> Iterator[Result]:
    x, gain, bias = noise(3, 6, 13, 11), noise(6), noise(6)
    by = {"stride": (2, 1), "padding": (1, 1), "dilation": (1, 2)}
    sliding, pooling = Sliding(**by), Sliding(padding=(1, 1))
    convolve = partial(functional.conv2d, groups=2, **by)
    yield layer(te, "te_conv2d", convolve, [x, noise(8, 3, 3, 2), noise(8)], sliding, 2)
    yield layer(te, "te_max_pool2d", lambda x: functional.max_pool2d(x, (3, 2), **by), [x], 3, 2, sliding)
    yield layer(te, "te_avg_pool2d", lambda x: functional.avg_pool2d(x, (3, 2), padding=1), [x], 3, 2, pooling)
    yield layer(te, "te_im2col", lambda x: functional.unfold(x, (3, 2), **by), [x], 3, 2, sliding)
    fold = partial(functional.fold, output_size=(13, 11), kernel_size=(3, 2), **by)
    yield layer(te, "te_col2im", fold, [noise(3, 36, 77)], shape(x.shape), 3, 2, sliding)

    ours = [te.tensor(np.zeros(6, np.float32)), te.tensor(np.ones(6, np.float32))]
    theirs = [torch.zeros(6).double(), torch.ones(6).double()]
    for name, training, settings in [("te_batch_norm_train", True, [1e-5, 0.1]), ("te_batch_norm", False, [1e-5])]:

        def normalize(x: Any, gain: Any, bias: Any, training: bool = training) -> Any:
            return functional.batch_norm(x, *theirs, gain, bias, training)

        yield layer(te, name, normalize, [x, gain, bias], *ours, *settings)


# In the order of te_method: PyTorch's optimizer with our defaults, and whether it takes a momentum.
METHODS: list[tuple[str, Callable[..., Any], bool]] = [
    ("TE_SGD", optim.SGD, True),
    ("TE_NESTEROV", partial(optim.SGD, momentum=0.9, nesterov=True), True),
    ("TE_ADAGRAD", optim.Adagrad, False),
    ("TE_DECAYED_ADAGRAD", partial(optim.RMSprop, alpha=0.95, eps=1e-6), False),
    ("TE_ADADELTA", optim.Adadelta, False),
    ("TE_RMSPROP", optim.RMSprop, True),
    ("TE_CENTRED_RMSPROP", partial(optim.RMSprop, centered=True), True),
    ("TE_ADAM", optim.Adam, False),
    ("TE_ADAMW", optim.AdamW, False),
    ("TE_ADAMAX", optim.Adamax, False),
]


def optimizer(te: Library, method: int, max_norm: float, **settings: float) -> float:
    """The difference in how far the weights have moved after some steps with a falling rate."""
    arrays = [noise(7, 5), noise(11)]
    ours, theirs = [te.tensor(w) for w in arrays], [torch.tensor(w).double() for w in arrays]
    our_optimizer = te.optimizer(method, ours, max_norm=max_norm, **settings)
    their_optimizer = METHODS[method][1](theirs, lr=1, **settings)
    for step in range(1, 21):
        gradients, rate = [noise(*w.shape) for w in arrays], 0.5 / step
        te.do("te_optimizer_step", our_optimizer, [te.tensor(g) for g in gradients], arg(rate))
        for w, g in zip(theirs, gradients, strict=True):
            w.grad = torch.tensor(g).double()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(theirs, max_norm)
        their_optimizer.param_groups[0]["lr"] = rate
        their_optimizer.step()
    te.call("te_optimizer_free", our_optimizer)
    moves = zip(ours, theirs, arrays, strict=True)
    return float(np.max([difference(te.read(a) - first, b - torch.tensor(first)) for a, b, first in moves]))


def optimizers(te: Library) -> Iterator[Result]:
    for method, (name, _, has_momentum) in enumerate(METHODS):
        settings = {"weight_decay": 0.1} | ({"momentum": 0.7} if has_momentum else {})
        # AdaDelta moves the weights so little that their rounding to f32 shows.
        limit = 2e-4 if name == "TE_ADADELTA" else LIMIT
        yield name, optimizer(te, method, 0.0), limit
        yield f"{name}, decayed and clipped", optimizer(te, method, 6.0, **settings), limit


def gpt(te: Library) -> Iterator[Result]:
    """Train both from equal weights, on equal batches of this file."""
    layout = [te.call("gpt_weight_at", i, returns=Weight) for i in range(torch_models.GPT_WEIGHTS)]
    arrays = [w.mean + w.deviation * noise(*w.shape.dim[: w.shape.rank]) for w in layout]
    ours, theirs = [te.tensor(w) for w in arrays], [torch.tensor(w, requires_grad=True) for w in arrays]
    our_optimizer = te.optimizer([name for name, _, _ in METHODS].index("TE_ADAMW"), ours)
    their_optimizer = optim.AdamW(theirs, 1e-3)
    text = np.frombuffer(Path(__file__).read_bytes(), np.uint8).astype(np.int64)
    losses = []
    for _ in range(20):
        batch = text[random.integers(len(text) - 256, size=(8, 1)) + np.arange(257)]
        te.do("te_record", te.ctx)
        loss = te.call("te_keep", te.call("gpt_loss", ours, te.tensor(batch[:, :-1]), te.tensor(batch[:, 1:])))
        te.do("te_minimize", our_optimizer, loss, arg(1e-3))
        te.do("te_commit", te.ctx)
        their_optimizer.zero_grad()
        expected = torch_models.gpt_loss(theirs, torch.tensor(batch[:, :-1]), torch.tensor(batch[:, 1:]))
        expected.backward()
        their_optimizer.step()
        losses.append((float(te.read(loss)), expected.item()))
    te.call("te_optimizer_free", our_optimizer)
    name = f"GPT, 20 losses from {losses[0][0]:.3f} to {losses[-1][0]:.3f}"
    yield name, float(np.max([abs(a - b) for a, b in losses])), 1e-3


def main() -> int:
    te = Library(Path(sys.argv[1]))
    failures = 0
    for results in (dense_layers, attention_layers, image_layers, optimizers, gpt):
        for name, error, limit in results(te):
            failures += not error <= limit
            print(f"{name:44} {error:8.1e} {'ok' if error <= limit else f'FAILED: above {limit}'}", flush=True)
    print(f"{failures} differ from PyTorch {torch.__version__}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
