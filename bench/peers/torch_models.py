"""The trained models in PyTorch, over the flat lists of weights of workloads/training.c and examples/gpt_model.h."""

from collections.abc import Sequence

from torch.nn import functional

from peers.peer import Array

HEADS, FIRST_BLOCK, PER_BLOCK = 4, 5, 12
GPT_WEIGHTS = FIRST_BLOCK + 4 * PER_BLOCK
RATE = 1e-3


def linear(x: Array, w: Sequence[Array]) -> Array:
    return functional.linear(x, w[0].T, w[1])


def norm(x: Array, w: Sequence[Array]) -> Array:
    return functional.layer_norm(x, w[0].shape, w[0], w[1])


def mlp_loss(w: Sequence[Array], x: Array, labels: Array) -> Array:
    return functional.cross_entropy(linear(linear(x, w).relu(), w[2:]), labels)


def block(x: Array, w: Sequence[Array]) -> Array:
    q, k, v = linear(norm(x, w), w[2:]).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + linear(mixed.transpose(1, 2).flatten(2), w[4:])
    return x + linear(functional.gelu(linear(norm(x, w[6:]), w[8:]), approximate="tanh"), w[10:])


def gpt_loss(w: Sequence[Array], tokens: Array, targets: Array) -> Array:
    x = functional.embedding(tokens, w[0]) + w[1][: tokens.shape[1]]
    for first in range(FIRST_BLOCK, len(w), PER_BLOCK):
        x = block(x, w[first:])
    return functional.cross_entropy((norm(x, w[2:]) @ w[4]).flatten(0, 1), targets.flatten())


LOSSES = {"train_mlp": mlp_loss, "train_gpt": gpt_loss}
