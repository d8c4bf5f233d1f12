// Tries functions on every finite f32 and prints the worst error of each:
//
//     sweep-accuracy [DEVICE [STEP [FUNCTION...]]]
//
// STEP, a power of two, thins the sweep. The reference is the library's own f64 function on the same device, which
// bounds.c holds to the C library. The exit status is 1 if a bound is broken.
#include "functions.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BINADE = 1 << (FLT_MANT_DIG - 1), FIELDS = 2 * FLT_MAX_EXP - 1 };

typedef struct {
    te_context *ctx;
    int64_t step;
    bool flushes;     // the device may take denormals for 0
    te_tensor *noise; // one value in [-1, 1) for each point of a binade
} sweep;

// The floats with one sign and one exponent field.
typedef struct {
    int sign, field;
} binade;

typedef struct {
    te_tensor *x, *y, *error;
} trial;

// The greatest power of two up to `size`, by Rump's three operations.
static te_tensor *power_below(te_tensor *size) {
    te_tensor *stretched = te_mul(size, 0x1p52 + 1);
    return te_sub(stretched, te_mul(stretched, 1 - 0x1p-53));
}

static te_tensor *error_unit(const function *f, te_tensor *x, te_tensor *truth) {
    te_tensor *size = te_maximum(te_abs(truth), FLT_MIN);
    if (f->tail == TAIL_ABSOLUTE) size = te_where(te_lt(x, -1), -GELU_OF_MINUS_ONE, size);
    te_tensor *ulp = te_mul(power_below(size), FLT_EPSILON);
    return f->tail == TAIL_GROWING ? te_mul(ulp, te_add(te_square(te_minimum(x, 0)), 1)) : ulp;
}

// Infinity stands one ulp beyond the largest number.
static te_tensor *finite_form(te_tensor *t) { return te_clip(t, -0x1p128, 0x1p128); }

static te_tensor *is_tiny(te_tensor *t) { return te_lt(te_abs(t), FLT_MIN); }

static trial try_binade(const sweep *s, const function *f, binade at) {
    te_tensor *steps = te_mul(te_cast(te_arange(s->ctx, TE_I32, BINADE / s->step), TE_F64), s->step);
    double ulp = ldexp(at.sign, (at.field ? at.field : 1) + FLT_MIN_EXP - FLT_MANT_DIG - 1);
    te_tensor *wide_x = te_mul(te_add(steps, at.field ? BINADE : 0), ulp);
    te_tensor *x = te_cast(wide_x, TE_F32);
    te_tensor *y = f->partner ? f->partner(x, s->noise) : x;
    te_tensor *wide_y = te_cast(y, TE_F64);
    te_tensor *actual = finite_form(te_cast(apply(f, x, y), TE_F64));
    te_tensor *truth = finite_form(apply(f, wide_x, wide_y));
    te_tensor *error = te_div(te_abs(te_sub(actual, truth)), error_unit(f, wide_x, truth));
    te_tensor *excused = te_and(te_isnan(actual), te_isnan(truth));
    if (s->flushes) {
        te_tensor *flushed = te_and(te_eq(actual, 0), is_tiny(te_mul(truth, 1 - f->bound * FLT_EPSILON)));
        excused = te_or(excused, te_or(flushed, is_tiny(wide_y)));
    }
    return (trial){x, y, te_where(excused, 0, te_where(te_isnan(error), INFINITY, error))};
}

// NaN if the library failed.
static double worst_in(const sweep *s, const function *f, binade at) {
    te_scope_begin(s->ctx);
    double worst = te_item(te_max(try_binade(s, f, at).error, TE_ALL));
    te_scope_end(s->ctx);
    return worst;
}

static void print_worst(const sweep *s, const function *f, binade at, double worst) {
    te_scope_begin(s->ctx);
    trial t = try_binade(s, f, at);
    te_tensor *where = te_argmax(t.error, 0);
    printf("%-10s  bound %g  worst %.2f  at %.9g", f->name, f->bound, worst, te_item(te_take(t.x, where, 0)));
    if (f->binary) printf(", %.9g", te_item(te_take(t.y, where, 0)));
    puts(worst <= f->bound ? "" : "  BROKEN");
    fflush(stdout);
    te_scope_end(s->ctx);
}

static bool meets_bound(const sweep *s, const function *f) {
    double worst = 0;
    binade worst_at = {1, FLT_MAX_EXP - 1};
    for (int i = s->flushes ? 2 : 0; i < 2 * FIELDS; i++) {
        binade at = {i % 2 ? -1 : 1, i / 2};
        double error = worst_in(s, f, at);
        if (isnan(error)) {
            fprintf(stderr, "%s: %s\n", f->name, te_last_error());
            return false;
        }
        if (error > worst) {
            worst = error;
            worst_at = at;
        }
    }
    print_worst(s, f, worst_at, worst);
    return worst <= f->bound;
}

static bool sweep_all(const sweep *s, int count, char *const names[]) {
    bool passed = true;
    for (int i = 0; i < (count > 0 ? count : FUNCTION_COUNT); i++) {
        const function *f = count > 0 ? function_named(names[i]) : &functions[i];
        if (!f) fprintf(stderr, "no function is named %s\n", names[i]);
        passed = f && meets_bound(s, f) && passed;
    }
    return passed;
}

int main(int argc, char *argv[]) {
    sweep s = {.step = argc > 2 ? strtol(argv[2], nullptr, 10) : 1};
    if (s.step < 1 || BINADE % s.step != 0) {
        fputs("usage: sweep-accuracy [DEVICE [STEP [FUNCTION...]]], where STEP is a power of two up to 2^23\n", stderr);
        return 2;
    }
    const char *device = argc > 1 ? argv[1] : "cpu";
    s.ctx = te_open(device);
    if (!s.ctx) {
        fprintf(stderr, "%s\n", te_last_error());
        return 2;
    }
    puts(te_describe(s.ctx));
    s.flushes = strcmp(device, "cpu") != 0;
    s.noise = te_sub(te_mul(te_uniform(s.ctx, TE_F32, TE_SHAPE(BINADE / s.step), 1), 2), 1);
    bool passed = te_eval(s.noise) == TE_OK && sweep_all(&s, argc - 3, argc > 3 ? argv + 3 : nullptr);
    te_close(s.ctx);
    return passed ? 0 : 1;
}
