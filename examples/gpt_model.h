// A GPT over bytes: learned positions, pre-norm blocks and tanh GELU. gpt.c trains it, and the benchmark times it.
#ifndef GPT_MODEL_H
#define GPT_MODEL_H

#include <tensorexpr/tensorexpr.h>

enum { GPT_VOCABULARY = 256, GPT_WIDTH = 64, GPT_HEADS = 4, GPT_LAYERS = 4, GPT_HIDDEN = 256, GPT_CONTEXT = 256 };

// The weights are one array: these first, then those of each block. A bias follows its gain or matrix.
enum { GPT_TOKENS, GPT_POSITIONS, GPT_LAST_NORM, GPT_OUTPUT = GPT_LAST_NORM + 2, GPT_FIRST_BLOCK };
enum { GPT_NORM1, GPT_QKV = 2, GPT_MIX = 4, GPT_NORM2 = 6, GPT_UP = 8, GPT_DOWN = 10, GPT_PER_BLOCK = 12 };
enum { GPT_WEIGHTS = GPT_FIRST_BLOCK + GPT_LAYERS * GPT_PER_BLOCK };

// A weight's shape, and the mean and deviation that it starts with.
typedef struct {
    te_shape shape;
    double mean, deviation;
} gpt_weight;

gpt_weight gpt_weight_at(int index);

// The scores of each next byte: tokens[batch, length] give [batch, length, GPT_VOCABULARY].
te_tensor *gpt_logits(te_tensor *const w[], te_tensor *tokens);

// The mean cross-entropy of `targets`, which have the shape of `tokens`.
te_tensor *gpt_loss(te_tensor *const w[], te_tensor *tokens, te_tensor *targets);

#endif
