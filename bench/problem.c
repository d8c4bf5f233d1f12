#include "problem.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { SAMPLES = 256, HUGE_PAGE = 2 << 20 };

static const bench_workload *const tables[] = {bench_updates,      bench_maps,     bench_reductions,
                                               bench_contractions, bench_training, bench_quantized};

// `bits` of randomness make values that the type holds exactly. `tolerance` is relative to an element's magnitude plus
// the output's root mean square; that of f32 is too tight for a matmul that rounds its operands to TF32. An
// integer has none.
static const struct {
    const char *name;
    size_t size;
    int bits;
    double tolerance;
} types[] = {
    [TE_I8] = {"int8", 1, 8, 0},         [TE_U8] = {"uint8", 1, 8, 0},         [TE_I32] = {"int32", 4, 32, 0},
    [TE_I64] = {"int64", 8, 24, 0},      [TE_F16] = {"float16", 2, 8, 3e-3},   [TE_BF16] = {"bfloat16", 2, 8, 2e-2},
    [TE_F32] = {"float32", 4, 24, 5e-5}, [TE_F64] = {"float64", 8, 24, 1e-11},
};

size_t bench_type_size(te_dtype type) { return types[type].size; }

const char *bench_type_name(te_dtype type) { return types[type].name; }

te_dtype bench_host_type(te_dtype type) { return type == TE_F16 || type == TE_BF16 ? TE_F32 : type; }

const char *bench_formula(const bench_problem *p) {
    return p->workload->formula ? p->workload->formula : p->workload->name;
}

int64_t bench_count(te_shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= shape.dim[axis];
    return count;
}

int bench_add_input(bench_problem *p, te_dtype type, te_shape shape, double low, double high) {
    assert(p->input_count < BENCH_MAX_ARRAYS && types[type].name);
    p->inputs[p->input_count] = (bench_input){.type = type, .shape = shape, .low = low, .high = high};
    p->bytes_read += (double)bench_count(shape) * (double)types[type].size;
    return p->input_count++;
}

void bench_add_output(bench_problem *p, te_dtype type, int64_t count) {
    assert(p->output_count < BENCH_MAX_ARRAYS && types[type].name);
    p->outputs[p->output_count++] = (bench_output){type, count, -1};
    p->bytes_written += (double)count * (double)types[type].size;
}

void bench_overwrite(bench_problem *p, int input) {
    bench_add_output(p, p->inputs[input].type, bench_count(p->inputs[input].shape));
    p->outputs[p->output_count - 1].input = input;
}

static void declare(bench_problem *p, const bench_workload *workload, const bench_size *size) {
    p->workload = workload;
    p->classes = size->classes;
    p->n = size->n;
    p->input_count = p->output_count = p->sample_count = 0;
    p->bytes_read = p->bytes_written = p->flops = 0;
    size_t length = (size_t)snprintf(p->name, sizeof p->name, "%s", workload->name);
    for (int i = 0; i < BENCH_MAX_DIMS && size->n[i] && length < sizeof p->name; i++)
        length += (size_t)snprintf(p->name + length, sizeof p->name - length, "%c%" PRId64, i ? 'x' : '/', size->n[i]);
    workload->declare(p);
}

bool bench_problem_at(int position, bench_problem *p) {
    for (size_t table = 0; table < sizeof tables / sizeof tables[0]; table++)
        for (const bench_workload *workload = tables[table]; workload->name; workload++)
            for (int size = 0; size < BENCH_MAX_SIZES && workload->sizes[size].classes; size++)
                if (position-- == 0) {
                    declare(p, workload, &workload->sizes[size]);
                    return true;
                }
    return false;
}

// MurmurHash3's finalizer over a counter. peers/peer.py makes the same values.
static uint32_t random_bits(int stream, int64_t i) {
    uint32_t bits = (uint32_t)i + 0x9e3779b9U * (uint32_t)(stream + 1);
    bits = (bits ^ bits >> 16) * 0x85ebca6bU;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
    return bits ^ bits >> 16;
}

double bench_value(const bench_problem *p, int input, int64_t i) {
    const bench_input *in = &p->inputs[input];
    int bits = types[in->type].bits;
    double step = (in->high - in->low) / (double)(INT64_C(1) << bits);
    double value = in->low + step * (random_bits(input, i) >> (32 - bits));
    return types[in->type].tolerance == 0 ? floor(value) : (float)value;
}

void *bench_alloc(size_t bytes) {
    void *data = nullptr;
    if (posix_memalign(&data, 64, bytes) != 0) {
        fprintf(stderr, "out of memory for %zu bytes\n", bytes);
        exit(EXIT_FAILURE);
    }
    size_t skipped = -(uintptr_t)data % HUGE_PAGE;
    if (bytes > skipped + HUGE_PAGE) madvise((char *)data + skipped, bytes - skipped, MADV_HUGEPAGE);
    return data;
}

void *bench_make_input(const bench_problem *p, int input) {
    te_dtype type = bench_host_type(p->inputs[input].type);
    int64_t count = bench_count(p->inputs[input].shape);
    void *data = bench_alloc((size_t)count * types[type].size);
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        double value = bench_value(p, input, i);
        if (type == TE_F32) ((float *)data)[i] = (float)value;
        if (type == TE_F64) ((double *)data)[i] = value;
        if (type == TE_I8 || type == TE_U8) ((uint8_t *)data)[i] = (uint8_t)(int)value;
        if (type == TE_I32) ((int32_t *)data)[i] = (int32_t)value;
        if (type == TE_I64) ((int64_t *)data)[i] = (int64_t)value;
    }
    return data;
}

// Takes the first element, the last, and others at random.
static void sample_output(bench_problem *p, int output, int wanted) {
    const bench_workload *workload = p->workload;
    int64_t elements = p->outputs[output].count;
    int count = elements < wanted ? (int)elements : wanted;
    bench_sample *samples = &p->samples[p->sample_count];
    p->sample_count += count;
#pragma omp parallel for if (count > 1)
    for (int s = 0; s < count; s++) {
        int64_t index = s == 0 || count == elements ? s : s == 1 ? elements - 1 : random_bits(-1, s) % elements;
        double value = workload->expected ? workload->expected(p, index) : workload->overwritten(p, output, index);
        samples[s] = (bench_sample){output, index, value, 0};
    }
    double squares = 0;
    for (int s = 0; s < count; s++) squares += samples[s].value * samples[s].value;
    for (int s = 0; s < count; s++)
        samples[s].tolerance =
            types[p->outputs[output].type].tolerance * (fabs(samples[s].value) + sqrt(squares / count));
}

void bench_choose_samples(bench_problem *p) {
    int share = BENCH_MAX_SAMPLES / p->output_count;
    p->sample_count = 0;
    for (int output = 0; output < p->output_count; output++)
        sample_output(p, output, share < SAMPLES ? share : SAMPLES);
}

static double element(te_dtype type, const void *data, int64_t i) {
    if (type == TE_I64) return (double)((const int64_t *)data)[i];
    return type == TE_F64 ? ((const double *)data)[i] : ((const float *)data)[i];
}

const char *bench_compare(const bench_problem *p, int output, const void *data) {
    static char message[128];
    for (const bench_sample *sample = p->samples; sample < p->samples + p->sample_count; sample++) {
        if (sample->output != output) continue;
        double got = element(p->outputs[output].type, data, sample->index);
        if (fabs(got - sample->value) <= sample->tolerance) continue;
        snprintf(message, sizeof message, "wrong result: element %" PRId64 " of output %d is %.9g, not %.9g",
                 sample->index, output, got, sample->value);
        return message;
    }
    return nullptr;
}
