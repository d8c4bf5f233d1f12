// Trains the GPT of gpt_model.c on any text file, then writes text of its own. The step is compiled once, and draws its
// batch on the device.
#include "example.h"
#include "gpt_model.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <unistd.h>

enum { WARM_UP_STEPS = 50, REPORTS = 10 };

static const double PEAK_RATE = 1e-2, TEMPERATURE = 0.7;

static const char usage[] = "usage: gpt [OPTION]... TEXT_FILE\n"
                            "  --device NAME       default: a GPU if there is one\n"
                            "  --steps N           of the whole training; default 2000\n"
                            "  --batch N           default 8\n"
                            "  --checkpoint FILE   save there at each report, and resume from it if it exists\n"
                            "  --until N           stop early, after this step\n"
                            "  --sample BYTES      default 500\n";

typedef struct {
    const char *device, *checkpoint, *path;
    long steps, batch, until, sample;
} options;

static options parse_options(int argc, char **argv) {
    static const struct option known[] = {
        {"device", 1, 0, 'd'}, {"steps", 1, 0, 's'},  {"batch", 1, 0, 'b'}, {"checkpoint", 1, 0, 'c'},
        {"until", 1, 0, 'u'},  {"sample", 1, 0, 'n'}, {"help", 0, 0, 'h'},  {}};
    options o = {.steps = 2000, .batch = 8, .until = LONG_MAX, .sample = 500};
    int code;
    while ((code = getopt_long(argc, argv, "", known, nullptr)) != -1 && code != '?') {
        if (code == 'h') end_with_usage(usage, true);
        if (code == 'd') o.device = optarg;
        if (code == 's') o.steps = strtol(optarg, nullptr, 10);
        if (code == 'b') o.batch = strtol(optarg, nullptr, 10);
        if (code == 'c') o.checkpoint = optarg;
        if (code == 'u') o.until = strtol(optarg, nullptr, 10);
        if (code == 'n') o.sample = strtol(optarg, nullptr, 10);
    }
    if (code == '?' || optind != argc - 1 || o.steps < 1 || o.batch < 1) end_with_usage(usage, false);
    if (o.until > o.steps) o.until = o.steps;
    o.path = argv[optind];
    return o;
}

static te_tensor *load_text(te_context *ctx, const char *path) {
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    void *bytes = size > GPT_CONTEXT && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size) : nullptr;
    if (!bytes || fread(bytes, (size_t)size, 1, file) != 1) {
        fprintf(stderr, "%s: not a readable file of more than %d bytes\n", path, GPT_CONTEXT);
        exit(EXIT_FAILURE);
    }
    te_tensor *text = te_from_host(ctx, TE_U8, TE_SHAPE(size), bytes);
    free(bytes);
    fclose(file);
    return text;
}

// The learning rate rises for a few steps, then falls in a straight line to 0.
static te_tensor *learning_rate(te_tensor *step, long steps) {
    te_tensor *rising = te_div(te_add(step, 1), WARM_UP_STEPS), *falling = te_sub(1, te_div(step, steps));
    return te_mul(PEAK_RATE, te_minimum(rising, falling));
}

// The optimizer's count of steps is a tensor, so the batch and the learning rate change with each run.
static te_plan *compile_step(const options *o, te_tensor *text, te_tensor *const w[], te_optimizer *adamw,
                             te_tensor *loss) {
    te_context *ctx = te_context_of(text);
    te_tensor *step = te_optimizer_state(adamw, 0);
    te_record(ctx);
    te_tensor *passages = te_window(text, 0, GPT_CONTEXT + 1, 1);
    te_tensor *draws = te_mul(te_uniform(ctx, TE_F32, TE_SHAPE(o->batch), step), te_dim(passages, 0));
    te_tensor *batch = te_take(passages, te_minimum(te_cast(draws, TE_I64), te_dim(passages, 0) - 1), 0);
    te_tensor *batch_loss = gpt_loss(w, te_slice(batch, 1, 0, -1), te_slice(batch, 1, 1, GPT_CONTEXT + 1));
    te_assign(loss, batch_loss);
    te_minimize(adamw, batch_loss, learning_rate(step, o->steps));
    return te_compile(ctx);
}

// The weights and the optimizer's state: all that the next step depends on.
typedef struct {
    size_t count;
    te_tensor *tensors[4 * GPT_WEIGHTS];
    const char *names[4 * GPT_WEIGHTS];
    char spellings[4 * GPT_WEIGHTS][32];
} checkpoint;

static void list_tensors(checkpoint *c, te_tensor *const w[], const te_optimizer *adamw) {
    for (size_t i = 0; (c->tensors[i] = i < GPT_WEIGHTS ? w[i] : te_optimizer_state(adamw, i - GPT_WEIGHTS)); i++) {
        snprintf(c->spellings[i], sizeof c->spellings[i], "%s.%zu", i < GPT_WEIGHTS ? "weight" : "adamw", i);
        c->names[c->count++] = c->spellings[i];
    }
}

static void resume(te_context *ctx, const checkpoint *c, const char *path) {
    te_safetensors *file = te_safetensors_open(path);
    if (!file) fail();
    te_record(ctx);
    for (size_t i = 0; i < c->count; i++) te_assign(c->tensors[i], te_safetensors_load(ctx, file, c->names[i]));
    check(te_commit(ctx));
    te_safetensors_close(file);
}

// Returns the last loss.
static double train(const options *o, te_tensor *text, te_tensor *const w[]) {
    te_context *ctx = te_context_of(text);
    double start = now();
    te_optimizer_options settings = te_optimizer_defaults(TE_ADAMW);
    settings.max_norm = 1;
    te_optimizer *adamw = te_optimizer_new(settings, GPT_WEIGHTS, w);
    if (!adamw) fail();
    checkpoint saved = {};
    list_tensors(&saved, w, adamw);
    if (o->checkpoint && access(o->checkpoint, F_OK) == 0) resume(ctx, &saved, o->checkpoint);
    te_tensor *loss = te_zeros(ctx, TE_F32, TE_SCALAR);
    te_plan *plan = compile_step(o, text, w, adamw, loss);
    if (!plan) fail();

    long done = (long)te_item(te_optimizer_state(adamw, 0)), interval = o->steps / REPORTS + (o->steps < REPORTS);
    for (long step = done + 1, reported = done; step <= o->until; step++) {
        check(te_run(plan));
        if (step > done + 1 && step < o->until && step % interval != 0) continue;
        double value = te_item(loss), seconds = (now() - start) / (double)(step - reported);
        printf("step %ld of %ld: loss %.4f, %.2f ms a step\n", step, o->steps, value, seconds * 1e3);
        fflush(stdout);
        if (o->checkpoint) check(te_safetensors_save(saved.count, saved.names, saved.tensors, nullptr, o->checkpoint));
        start = now();
        reported = step;
    }
    printf("peak memory %.1f MiB\n\n", (double)te_stat(ctx, TE_STAT_BYTES_PEAK) / (1 << 20));
    te_plan_free(plan);
    te_optimizer_free(adamw);
    return te_item(loss);
}

// Continues the start of the text. The largest of the logits plus Gumbel noise is a draw from their softmax.
static void sample(te_tensor *text, te_tensor *const w[], long count) {
    te_context *ctx = te_context_of(text);
    te_tensor *recent = te_copy(te_slice(text, 0, 0, GPT_CONTEXT));
    for (long i = 0; i < count; i++) {
        te_record(ctx);
        te_tensor *logits = te_slice(gpt_logits(w, te_unsqueeze(recent, 0)), 1, -1, GPT_CONTEXT);
        te_tensor *noise = te_neg(te_log(te_neg(te_log(te_uniform(ctx, TE_F32, TE_SHAPE(GPT_VOCABULARY), -1 - i)))));
        te_tensor *next = te_keep(te_argmax(te_add(te_div(logits, TEMPERATURE), noise), -1));
        te_assign(te_slice(recent, 0, 0, -1), te_slice(recent, 0, 1, GPT_CONTEXT));
        te_assign(te_slice(recent, 0, -1, GPT_CONTEXT), te_squeeze(next, 0));
        check(te_commit(ctx));
        int byte = (int)te_item(next);
        te_release(next);
        putchar(iscntrl(byte) && !isspace(byte) ? '?' : byte);
        fflush(stdout);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    options o = parse_options(argc, argv);
    te_context *ctx = open_best_device(o.device);
    printf("%s\n\n", te_describe(ctx));
    te_tensor *text = load_text(ctx, o.path), *w[GPT_WEIGHTS];
    for (int i = 0; i < GPT_WEIGHTS; i++) {
        gpt_weight weight = gpt_weight_at(i);
        w[i] = te_add(weight.mean, te_mul(weight.deviation, te_normal(ctx, TE_F32, weight.shape, i)));
    }
    check(te_eval_many(GPT_WEIGHTS, w));

    double loss = train(&o, text, w);
    sample(text, w, o.sample);
    te_close(ctx);
    return isfinite(loss) ? EXIT_SUCCESS : EXIT_FAILURE;
}
