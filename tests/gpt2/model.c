// The model, step by step through its cache, against GPT-2 written out in plain C.
#include "model.h"
#include "support/test.h"

enum { WIDTH = 32, HEADS = 2, FEATURES = WIDTH / HEADS, BLOCKS = 2, POSITIONS = 80, VOCABULARY = 50, PROMPT = 5 };
enum { MOST_TENSORS = 4 + 12 * BLOCKS };

typedef struct {
    const double *weight, *bias;
} parameters;

typedef struct {
    parameters tokens, positions, final_norm;
    struct {
        parameters norm[2], qkv, attention_out, mlp_in, mlp_out;
        double seen[POSITIONS][3][HEADS][FEATURES]; // queries, keys and values
    } blocks[BLOCKS];
    size_t count;
    const char *names[MOST_TENSORS];
    te_tensor *tensors[MOST_TENSORS];
} reference;

static const double *add_tensor(reference *model, const char *name, te_shape shape) {
    double *values = values_of(sample(shape, (unsigned)model->count));
    for (size_t i = 0; i < count_of(shape); i++) values[i] = (float)(values[i] * (shape.rank == 2 ? 0.11 : 0.5));
    model->names[model->count] = name;
    model->tensors[model->count++] = tensor_of(TE_F32, shape, count_of(shape), values);
    return values;
}

static parameters add_layer(reference *model, const char *name, te_shape shape) {
    const double *weight = add_tensor(model, text("%s.weight", name), shape);
    return (parameters){weight, add_tensor(model, text("%s.bias", name), TE_SHAPE(shape.dim[shape.rank - 1]))};
}

static reference *make_model(const char *folder) {
    reference *model = scratch(sizeof *model);
    model->tokens.weight = add_tensor(model, "wte.weight", TE_SHAPE(VOCABULARY, WIDTH));
    model->positions.weight = add_tensor(model, "wpe.weight", TE_SHAPE(POSITIONS, WIDTH));
    model->final_norm = add_layer(model, "ln_f", TE_SHAPE(WIDTH));
    for (int b = 0; b < BLOCKS; b++) {
        for (int n = 0; n < 2; n++)
            model->blocks[b].norm[n] = add_layer(model, text("h.%d.ln_%d", b, n + 1), TE_SHAPE(WIDTH));
        model->blocks[b].qkv = add_layer(model, text("h.%d.attn.c_attn", b), TE_SHAPE(WIDTH, 3L * WIDTH));
        model->blocks[b].attention_out = add_layer(model, text("h.%d.attn.c_proj", b), TE_SHAPE(WIDTH, WIDTH));
        model->blocks[b].mlp_in = add_layer(model, text("h.%d.mlp.c_fc", b), TE_SHAPE(WIDTH, 4L * WIDTH));
        model->blocks[b].mlp_out = add_layer(model, text("h.%d.mlp.c_proj", b), TE_SHAPE(4L * WIDTH, WIDTH));
    }
    EXPECT_OK(
        te_safetensors_save(model->count, model->names, model->tensors, nullptr, text("%s/model.safetensors", folder)));
    FILE *config = fopen(text("%s/config.json", folder), "w");
    EXPECT_TRUE(config != nullptr);
    fprintf(config,
            "{\"activation_function\": \"gelu_new\", \"layer_norm_epsilon\": 1e-5, \"n_embd\": %d, \"n_head\": %d, "
            "\"n_layer\": %d, \"n_positions\": %d}",
            WIDTH, HEADS, BLOCKS, POSITIONS);
    EXPECT_EQUAL(fclose(config), 0);
    return model;
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static double *normalized(const double *x, parameters by) {
    double *y = scratch(WIDTH * sizeof *y), mean = 0;
    for (int i = 0; i < WIDTH; i++) mean += x[i] / WIDTH;
    for (int i = 0; i < WIDTH; i++) y[i] = x[i] - mean;
    double deviation = sqrt(dot(y, y, WIDTH) / WIDTH + 1e-5);
    for (int i = 0; i < WIDTH; i++) y[i] = y[i] / deviation * by.weight[i] + by.bias[i];
    return y;
}

static void add_linear(double *y, int outputs, const double *x, int inputs, parameters layer) {
    for (int o = 0; o < outputs; o++) {
        y[o] += layer.bias[o];
        for (int i = 0; i < inputs; i++) y[o] += x[i] * layer.weight[i * outputs + o];
    }
}

static double *attended(double seen[][3][HEADS][FEATURES], int position) {
    double *y = scratch(WIDTH * sizeof *y);
    for (int head = 0; head < HEADS; head++) {
        double weights[POSITIONS], total = 0;
        for (int p = 0; p <= position; p++)
            total += weights[p] = exp(dot(seen[position][0][head], seen[p][1][head], FEATURES) / sqrt(FEATURES));
        for (int p = 0; p <= position; p++)
            for (int i = 0; i < FEATURES; i++) y[head * FEATURES + i] += weights[p] / total * seen[p][2][head][i];
    }
    return y;
}

static double gelu(double x) { return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }

static const double *reference_step(reference *model, int token, int position) {
    double x[WIDTH], *logits = scratch(VOCABULARY * sizeof *logits);
    for (int i = 0; i < WIDTH; i++)
        x[i] = model->tokens.weight[token * WIDTH + i] + model->positions.weight[position * WIDTH + i];
    for (int b = 0; b < BLOCKS; b++) {
        double qkv[3 * WIDTH] = {}, hidden[4 * WIDTH] = {};
        add_linear(qkv, 3 * WIDTH, normalized(x, model->blocks[b].norm[0]), WIDTH, model->blocks[b].qkv);
        memcpy(model->blocks[b].seen[position], qkv, sizeof qkv);
        add_linear(x, WIDTH, attended(model->blocks[b].seen, position), WIDTH, model->blocks[b].attention_out);
        add_linear(hidden, 4 * WIDTH, normalized(x, model->blocks[b].norm[1]), WIDTH, model->blocks[b].mlp_in);
        for (int i = 0; i < 4 * WIDTH; i++) hidden[i] = gelu(hidden[i]);
        add_linear(x, WIDTH, hidden, 4 * WIDTH, model->blocks[b].mlp_out);
    }
    const double *last = normalized(x, model->final_norm);
    for (size_t t = 0; t < VOCABULARY; t++) logits[t] = dot(last, model->tokens.weight + t * WIDTH, WIDTH);
    return logits;
}

static void expect_step(const gpt2_model *model, reference *expected, int position, int count, double tolerance) {
    int32_t tokens[PROMPT];
    const double *wanted = nullptr;
    for (int i = 0; i < count; i++) {
        tokens[i] = (position + i) * 37 % VOCABULARY;
        wanted = reference_step(expected, tokens[i], position + i);
    }
    name_case("position %d", position);
    EXPECT_OK(te_record(ctx));
    te_tensor *logits = te_keep(gpt2_forward(model, te_from_host(ctx, TE_I32, TE_SHAPE(count), tokens), position));
    EXPECT_OK(te_commit(ctx));
    EXPECT_ARRAY_NEAR(logits, tolerance, VOCABULARY, wanted);
    te_release(logits);
}

static void free_model(void *model) { gpt2_free(model); }

static gpt2_model *loaded(const char *folder, gpt2_format format) {
    gpt2_model *model = gpt2_load(ctx, folder, format);
    defer(free_model, model);
    return model;
}

// Each kernel of attention may pass into another size class, once or twice.
enum { MOST_NEW_KERNELS = 6, MOST_NEW_PLANS = 3 };

TEST(a_growing_context_gives_the_right_logits_with_few_new_kernels_and_flat_memory) {
    const char *folder = temporary_folder();
    reference *expected = make_model(folder);
    const gpt2_model *model = loaded(folder, GPT2_F32);
    expect_step(model, expected, 0, PROMPT, 1e-5);
    expect_step(model, expected, PROMPT, 1, 1e-5);
    int64_t kernels = kernels_loaded(), plans = statistic(TE_STAT_PLANS_BUILT), bytes = statistic(TE_STAT_BYTES_LIVE);
    for (int position = PROMPT + 1; position < POSITIONS; position++) expect_step(model, expected, position, 1, 1e-5);
    EXPECT_AT_MOST(kernels_loaded() - kernels, MOST_NEW_KERNELS);
    EXPECT_AT_MOST(statistic(TE_STAT_PLANS_BUILT) - plans, MOST_NEW_PLANS);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_LIVE), bytes);
}

static const struct {
    gpt2_format format;
    double tolerance;
} narrow_formats[] = {{GPT2_F16, 2e-3}, {GPT2_INT8, 3e-2}};

TEST_DEFINE(narrow_weights_take_less_memory_and_give_nearly_the_same_logits, COUNT(narrow_formats), on_cpu()) {
    const char *folder = temporary_folder();
    reference *expected = make_model(folder);
    const gpt2_model *model = nullptr;
    int64_t wide = RISE(TE_STAT_BYTES_LIVE, loaded(folder, GPT2_F32));
    int64_t narrow = RISE(TE_STAT_BYTES_LIVE, model = loaded(folder, narrow_formats[_i].format));
    EXPECT_AT_LEAST(wide - narrow, 2 * 12 * BLOCKS * WIDTH * WIDTH);
    for (int position = 0; position < 3; position++)
        expect_step(model, expected, position, 1, narrow_formats[_i].tolerance);
}
