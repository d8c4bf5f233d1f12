#include "model.h"

#include "example.h"
#include "folder.h"

#include <string.h>

// Weights are [out, in], so that each result is the sum along one row in memory.
typedef struct {
    te_tensor *weights; // NULL if they are quantized
    te_quantized quantized;
    te_tensor *bias; // may be NULL
} linear;

typedef struct {
    te_tensor *gain, *bias;
} norm;

typedef struct {
    norm attention_norm, mlp_norm;
    linear qkv, attention_out, mlp_in, mlp_out;
    te_tensor *cache; // [keys and values, heads, positions, features]
} block;

struct gpt2_model {
    int64_t width, heads, positions, block_count;
    double epsilon;
    linear embedding; // also gives the logits
    te_tensor *position_embedding;
    norm final_norm;
    block *blocks;
};

// --- Running ---

static te_tensor *apply(const linear *layer, te_tensor *x) {
    if (layer->weights) return te_linear(x, te_transpose(layer->weights), layer->bias);
    return te_add(te_quantized_matmul_transposed(x, layer->quantized), layer->bias);
}

static te_tensor *normalize(const gpt2_model *model, norm by, te_tensor *x) {
    return te_layer_norm(x, by.gain, by.bias, model->epsilon);
}

static te_tensor *part(te_tensor *x, int64_t index) { return te_squeeze(te_slice(x, 0, index, index + 1), 0); }

// The bounds of the slices are run-time arguments, so a longer context needs no new kernel.
static te_tensor *attend(const gpt2_model *model, const block *layer, te_tensor *x, int64_t position) {
    int64_t count = te_dim(x, 0), end = position + count;
    te_tensor *qkv = te_reshape(apply(&layer->qkv, x), TE_SHAPE(count, 3, model->heads, -1));
    qkv = te_permute(qkv, TE_AXES(1, 2, 0, 3));
    check(te_assign(te_slice(layer->cache, 2, position, end), te_slice(qkv, 0, 1, 3)));
    te_tensor *seen = te_slice(layer->cache, 2, 0, end);
    te_tensor *y =
        te_attention(part(qkv, 0), part(seen, 0), part(seen, 1), &(te_attention_options){.causal = count > 1});
    return apply(&layer->attention_out, te_reshape(te_permute(y, TE_AXES(1, 0, 2)), TE_SHAPE(count, -1)));
}

te_tensor *gpt2_forward(const gpt2_model *model, te_tensor *tokens, int64_t position) {
    int64_t count = te_dim(tokens, 0);
    te_tensor *x = te_add(te_embedding(model->embedding.weights, tokens),
                          te_slice(model->position_embedding, 0, position, position + count));
    for (const block *layer = model->blocks; layer < model->blocks + model->block_count; layer++) {
        x = te_add(x, attend(model, layer, normalize(model, layer->attention_norm, x), position));
        te_tensor *hidden = te_gelu_tanh(apply(&layer->mlp_in, normalize(model, layer->mlp_norm, x)));
        x = te_add(x, apply(&layer->mlp_out, hidden));
    }
    return part(apply(&model->embedding, normalize(model, model->final_norm, te_slice(x, 0, -1, count))), 0);
}

int64_t gpt2_context_length(const gpt2_model *model) { return model->positions; }

// --- Loading ---

typedef struct {
    te_context *ctx;
    te_safetensors *file;
    gpt2_format format;
    const char *root; // what all names start with
    char block[32];   // and what follows that
} loader;

static te_tensor *load(const loader *from, const char *layer, const char *kind) {
    char name[128];
    snprintf(name, sizeof name, "%s%s%s.%s", from->root, from->block, layer, kind);
    te_tensor *t = te_safetensors_load(from->ctx, from->file, name);
    check(te_check(t));
    return t;
}

static norm load_norm(const loader *from, const char *layer) {
    return (norm){load(from, layer, "weight"), load(from, layer, "bias")};
}

// The file holds the embedding as [out, in], and the other matrices as [in, out]. The scope frees the file's copy.
static linear load_linear(const loader *from, const char *name) {
    bool is_embedding = strcmp(name, "wte") == 0;
    linear layer = {.bias = is_embedding ? nullptr : load(from, name, "bias")};
    check(te_scope_begin(from->ctx));
    te_tensor *weights = load(from, name, "weight");
    if (!is_embedding) weights = te_copy(te_transpose(weights));
    // The last hidden state has a few huge features, which would carry an int8 embedding's rounding into every logit.
    if (from->format == GPT2_INT8 && !is_embedding) {
        layer.quantized = te_quantized_keep(te_quantize(weights, TE_INT8, TE_PER_ROW));
        check(te_quantized_eval(layer.quantized));
    } else {
        layer.weights = te_keep(te_cast(weights, from->format == GPT2_F32 ? TE_F32 : TE_F16));
        check(te_eval(layer.weights));
    }
    check(te_scope_end(from->ctx));
    return layer;
}

static block load_block(const gpt2_model *model, const loader *from) {
    te_shape cache = TE_SHAPE(2, model->heads, model->positions, model->width / model->heads);
    block layer = {.attention_norm = load_norm(from, "ln_1"),
                   .mlp_norm = load_norm(from, "ln_2"),
                   .qkv = load_linear(from, "attn.c_attn"),
                   .attention_out = load_linear(from, "attn.c_proj"),
                   .mlp_in = load_linear(from, "mlp.c_fc"),
                   .mlp_out = load_linear(from, "mlp.c_proj"),
                   .cache = te_zeros(from->ctx, TE_F32, cache)};
    check(te_eval(layer.cache));
    return layer;
}

static int64_t size_in(const json_t *config, const char *key) {
    int64_t size = json_integer_value(json_object_get(config, key));
    if (size < 1) die("config.json: %s is not a positive integer", key);
    return size;
}

static void read_config(gpt2_model *model, const char *folder) {
    json_t *config = read_json_object(folder, "config.json");
    const char *activation = json_string_value(json_object_get(config, "activation_function"));
    if (!activation || strcmp(activation, "gelu_new") != 0) die("config.json: activation_function is not gelu_new");
    model->width = size_in(config, "n_embd");
    model->heads = size_in(config, "n_head");
    model->positions = size_in(config, "n_positions");
    model->block_count = size_in(config, "n_layer");
    model->epsilon = json_number_value(json_object_get(config, "layer_norm_epsilon"));
    json_decref(config);
}

gpt2_model *gpt2_load(te_context *ctx, const char *folder, gpt2_format format) {
    gpt2_model *model = allocate(1, sizeof *model);
    read_config(model, folder);
    loader from = {
        .ctx = ctx, .file = te_safetensors_open(path_in(folder, "model.safetensors").text), .format = format};
    if (!from.file) check(TE_ERR_IO);
    from.root = te_safetensors_has(from.file, "wte.weight") ? "" : "transformer.";
    model->embedding = load_linear(&from, "wte");
    model->position_embedding = load(&from, "wpe", "weight");
    model->final_norm = load_norm(&from, "ln_f");
    model->blocks = allocate((size_t)model->block_count, sizeof(block));
    for (int64_t i = 0; i < model->block_count; i++) {
        snprintf(from.block, sizeof from.block, "h.%lld.", (long long)i);
        model->blocks[i] = load_block(model, &from);
    }
    te_safetensors_close(from.file);
    check(te_trim(ctx));
    return model;
}

void gpt2_free(gpt2_model *model) {
    free(model->blocks);
    free(model);
}
