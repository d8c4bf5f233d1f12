// Continues a prompt with GPT-2, from a folder of its published files.
#include "example.h"
#include "folder.h"
#include "model.h"
#include "tokenizer.h"

#include <getopt.h>
#include <string.h>

static const char usage[] = "usage: gpt2 [OPTION]... FOLDER [PROMPT]\n"
                            "  --device NAME    cpu, vulkan or vulkan:NAME\n"
                            "  --weights TYPE   f32 (the default), f16 or int8\n"
                            "  --tokens N       the most to generate (default 50)\n"
                            "  --temperature T  0 (the default) takes the likeliest token\n"
                            "  --seed N         for a temperature above 0\n"
                            "  --endless        go on past the end of a text\n"
                            "  --plan           print the plan of the second step\n"
                            "  --trace FILE     save the tokens, and each step's logits, seconds and new kernels\n";

typedef struct {
    const char *folder, *prompt, *device, *trace;
    gpt2_format format;
    int64_t tokens, seed;
    double temperature;
    bool is_endless, shows_plan;
} settings;

typedef struct {
    te_context *ctx;
    gpt2_model *model;
    gpt2_tokenizer *tokenizer;
    int32_t *tokens; // the prompt's, then one for each step
    int64_t length, cached, steps;
    double *seconds;    // of each step
    int64_t *kernels;   // that each step compiled or read from disk
    te_tensor **logits; // of each step, if traced
} generation;

static int64_t kernels_loaded(te_context *ctx) {
    return te_stat(ctx, TE_STAT_KERNELS_COMPILED) + te_stat(ctx, TE_STAT_DISK_HITS);
}

// The largest of the scores plus Gumbel noise is a draw from their softmax.
static te_tensor *choose(te_tensor *logits, double temperature, int64_t seed) {
    if (temperature == 0) return te_argmax(logits, 0);
    te_tensor *uniform = te_uniform(te_context_of(logits), TE_F32, te_shape_of(logits), seed);
    return te_argmax(te_sub(te_div(logits, temperature), te_log(te_neg(te_log(uniform)))), 0);
}

// Runs the model on the tokens that the cache lacks, and appends the next.
static void step(generation *run, const settings *options) {
    double start = now();
    int64_t kernels = kernels_loaded(run->ctx), token = 0;
    check(te_record(run->ctx));
    te_tensor *fresh = te_from_host(run->ctx, TE_I32, TE_SHAPE(run->length - run->cached), run->tokens + run->cached);
    te_tensor *logits = gpt2_forward(run->model, fresh, run->cached);
    te_tensor *next = te_keep(choose(logits, options->temperature, (options->seed << 32) + run->steps));
    if (options->trace) run->logits[run->steps] = te_keep(logits);
    if (options->shows_plan && run->steps == 1) check(te_dump_record(run->ctx, stderr, TE_DUMP_PLAN));
    check(te_commit(run->ctx));
    check(te_read(next, &token, sizeof token));
    te_release(next);
    run->cached = run->length;
    run->tokens[run->length++] = (int32_t)token;
    run->kernels[run->steps] = kernels_loaded(run->ctx) - kernels;
    run->seconds[run->steps++] = now() - start;
}

static generation begin(const settings *options) {
    generation run = {.ctx = open_best_device(options->device), .tokenizer = gpt2_tokenizer_load(options->folder)};
    run.model = gpt2_load(run.ctx, options->folder, options->format);
    size_t most = (size_t)gpt2_context_length(run.model);
    run.tokens = allocate(strlen(options->prompt) + most + 1, sizeof *run.tokens);
    run.seconds = allocate(most, sizeof *run.seconds);
    run.kernels = allocate(most, sizeof *run.kernels);
    run.logits = allocate(most, sizeof(te_tensor *));
    run.length = (int64_t)gpt2_encode(run.tokenizer, options->prompt, run.tokens);
    if (run.length == 0) run.tokens[run.length++] = gpt2_end_of_text(run.tokenizer);
    if ((size_t)run.length > most) die("the prompt has %zu tokens, and the model sees %zu", (size_t)run.length, most);
    return run;
}

static void generate(generation *run, const settings *options) {
    fputs(options->prompt, stdout);
    while (run->steps < options->tokens && run->length <= gpt2_context_length(run->model)) {
        step(run, options);
        int32_t token = run->tokens[run->length - 1];
        if (token == gpt2_end_of_text(run->tokenizer) && !options->is_endless) break;
        gpt2_decode(run->tokenizer, token, stdout);
        fflush(stdout);
    }
    putchar('\n');
    fflush(stdout);
}

// The first step reads the prompt, and the second compiles the kernels for single tokens.
static void report(const generation *run) {
    double seconds = 0;
    int64_t kernels = 0;
    for (int64_t i = 2; i < run->steps; i++) seconds += run->seconds[i], kernels += run->kernels[i];
    fprintf(stderr, "%s\nfirst token after %.3f s\n", te_describe(run->ctx), run->seconds[0]);
    if (run->steps > 2)
        fprintf(stderr, "after the second: %.1f tokens a second, %lld new kernels\n",
                (double)(run->steps - 2) / seconds, (long long)kernels);
}

static void save_trace(const generation *run, const char *path) {
    const char *const names[] = {"tokens", "logits", "seconds", "kernels"};
    te_tensor *const tensors[] = {te_from_host(run->ctx, TE_I32, TE_SHAPE(run->length), run->tokens),
                                  te_stack((size_t)run->steps, run->logits, 0),
                                  te_from_host(run->ctx, TE_F64, TE_SHAPE(run->steps), run->seconds),
                                  te_from_host(run->ctx, TE_I64, TE_SHAPE(run->steps), run->kernels)};
    check(te_safetensors_save(sizeof names / sizeof names[0], names, tensors, nullptr, path));
}

static void end(generation *run) {
    free(run->tokens);
    free(run->seconds);
    free(run->kernels);
    free(run->logits);
    gpt2_free(run->model);
    gpt2_tokenizer_free(run->tokenizer);
    te_close(run->ctx);
}

static double number_in(const char *text, double least) {
    char *rest = nullptr;
    double value = strtod(text, &rest);
    if (rest == text || *rest || !(value >= least && value <= INT32_MAX))
        die("\"%s\" is not a number from %g to %d", text, least, INT32_MAX);
    return value;
}

static gpt2_format format_named(const char *name) {
    if (strcmp(name, "f32") == 0) return GPT2_F32;
    if (strcmp(name, "f16") == 0) return GPT2_F16;
    if (strcmp(name, "int8") == 0) return GPT2_INT8;
    die("--weights is \"%s\", but must be f32, f16 or int8", name);
}

static bool parse(int argc, char **argv, settings *out) {
    static const struct option options[] = {{"device", 1, 0, 'd'}, {"weights", 1, 0, 'w'},
                                            {"tokens", 1, 0, 'n'}, {"temperature", 1, 0, 't'},
                                            {"seed", 1, 0, 's'},   {"endless", 0, 0, 'e'},
                                            {"plan", 0, 0, 'p'},   {"trace", 1, 0, 'r'},
                                            {"help", 0, 0, 'h'},   {}};
    for (int option; (option = getopt_long(argc, argv, "", options, nullptr)) != -1;) {
        switch (option) {
        case 'd': out->device = optarg; break;
        case 'w': out->format = format_named(optarg); break;
        case 'n': out->tokens = (int64_t)number_in(optarg, 1); break;
        case 't': out->temperature = number_in(optarg, 0); break;
        case 's': out->seed = (int64_t)number_in(optarg, 0); break;
        case 'e': out->is_endless = true; break;
        case 'p': out->shows_plan = true; break;
        case 'r': out->trace = optarg; break;
        case 'h': end_with_usage(usage, true);
        default: return false;
        }
    }
    if (optind < argc) out->folder = argv[optind++];
    if (optind < argc) out->prompt = argv[optind++];
    return out->folder && optind == argc;
}

int main(int argc, char **argv) {
    settings options = {.prompt = "", .tokens = 50};
    if (!parse(argc, argv, &options)) end_with_usage(usage, false);
    generation run = begin(&options);
    generate(&run, &options);
    report(&run);
    if (options.trace) save_trace(&run, options.trace);
    end(&run);
    return EXIT_SUCCESS;
}
