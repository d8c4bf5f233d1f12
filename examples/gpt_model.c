#include "gpt_model.h"

enum { HEAD = GPT_WIDTH / GPT_HEADS };

static gpt_weight matrix(int64_t rows, int64_t columns) { return (gpt_weight){TE_SHAPE(rows, columns), 0, 0.02}; }

static gpt_weight vector(int64_t size, double value) { return (gpt_weight){TE_SHAPE(size), value, 0}; }

gpt_weight gpt_weight_at(int index) {
    const gpt_weight gain = vector(GPT_WIDTH, 1), bias = vector(GPT_WIDTH, 0);
    // clang-format off
    const gpt_weight weights[] = {
        matrix(GPT_VOCABULARY, GPT_WIDTH), matrix(GPT_CONTEXT, GPT_WIDTH), gain, bias, matrix(GPT_WIDTH, GPT_VOCABULARY),
        gain, bias, matrix(GPT_WIDTH, 3 * GPT_WIDTH), vector(3 * GPT_WIDTH, 0), matrix(GPT_WIDTH, GPT_WIDTH), bias,
        gain, bias, matrix(GPT_WIDTH, GPT_HIDDEN), vector(GPT_HIDDEN, 0), matrix(GPT_HIDDEN, GPT_WIDTH), bias};
    // clang-format on
    return weights[index < GPT_FIRST_BLOCK ? index : GPT_FIRST_BLOCK + (index - GPT_FIRST_BLOCK) % GPT_PER_BLOCK];
}

static te_tensor *norm(te_tensor *x, te_tensor *const w[]) { return te_layer_norm(x, w[0], w[1], 1e-5); }

static te_tensor *linear(te_tensor *x, te_tensor *const w[]) { return te_linear(x, w[0], w[1]); }

// One third of qkv[batch, length, 3 * width], as [batch, heads, length, HEAD].
static te_tensor *heads(te_tensor *qkv, int64_t third) {
    te_tensor *all = te_reshape(qkv, TE_SHAPE(te_dim(qkv, 0), te_dim(qkv, 1), 3 * GPT_HEADS, HEAD));
    return te_permute(te_slice(all, 2, third * GPT_HEADS, (third + 1) * GPT_HEADS), TE_AXES(0, 2, 1, 3));
}

static te_tensor *block(te_tensor *x, te_tensor *const w[]) {
    te_tensor *qkv = linear(norm(x, &w[GPT_NORM1]), &w[GPT_QKV]);
    te_tensor *mixed = te_attention(heads(qkv, 0), heads(qkv, 1), heads(qkv, 2), &(te_attention_options){.causal = 1});
    x = te_add(x, linear(te_reshape(te_permute(mixed, TE_AXES(0, 2, 1, 3)), te_shape_of(x)), &w[GPT_MIX]));
    return te_add(x, linear(te_gelu_tanh(linear(norm(x, &w[GPT_NORM2]), &w[GPT_UP])), &w[GPT_DOWN]));
}

te_tensor *gpt_logits(te_tensor *const w[], te_tensor *tokens) {
    te_tensor *x = te_add(te_embedding(w[GPT_TOKENS], tokens), te_slice(w[GPT_POSITIONS], 0, 0, te_dim(tokens, 1)));
    for (int layer = 0; layer < GPT_LAYERS; layer++) x = block(x, &w[GPT_FIRST_BLOCK + layer * GPT_PER_BLOCK]);
    return te_matmul(norm(x, &w[GPT_LAST_NORM]), w[GPT_OUTPUT]);
}

te_tensor *gpt_loss(te_tensor *const w[], te_tensor *tokens, te_tensor *targets) {
    return te_mean(te_cross_entropy(gpt_logits(w, tokens), targets), TE_ALL);
}
