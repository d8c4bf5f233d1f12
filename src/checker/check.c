// te_check_operator.
#include "base/alloc.h"
#include "base/shape.h"
#include "kernel/custom.h"

#include <inttypes.h>
#include <math.h>
#include <tensorexpr/tensorexpr.h>

typedef struct {
    const te_operator *op;
    const te_operator_definition *definition;
    const te_operator_check *check;
    te_context *ctx;
    te_tensor **inputs, **floats, **outputs[2], **gradients[2]; // [0] is the operator's, [1] the reference's
    int64_t *attributes;
} trial;

// Equal infinities, and NaN on both sides, agree.
static te_status compare(const trial *t, const char *what, size_t index, te_tensor *got, te_tensor *wanted) {
    TE_TRY(te_check(got));
    TE_TRY(te_check(wanted));
    te_shape shapes[] = {te_shape_of(got), te_shape_of(wanted)};
    if (!te_shape_equal(&shapes[0], &shapes[1]) || te_dtype_of(got) != te_dtype_of(wanted))
        return te_fail(TE_ERR_ARGUMENT, "%s %zu is %s, and the reference's %s", what, index,
                       te_type_text(te_dtype_of(got), &shapes[0]).text,
                       te_type_text(te_dtype_of(wanted), &shapes[1]).text);
    te_tensor *agrees = te_eq(got, wanted);
    if (te_dtype_is_float(te_dtype_of(got))) {
        te_tensor *allowed = te_mul(te_add(te_abs(wanted), 1), t->check->tolerance > 0 ? t->check->tolerance : 1e-5);
        agrees =
            te_or(agrees, te_or(te_lt(te_abs(te_sub(got, wanted)), allowed), te_and(te_isnan(got), te_isnan(wanted))));
    }
    double differences = te_item(te_sum(te_not(agrees), TE_ALL));
    if (isnan(differences)) return te_last_status();
    if (differences == 0) return TE_OK;
    te_tensor *first = te_argmin(te_reshape(agrees, TE_SHAPE(-1)), 0);
    double values[] = {te_item(te_take(te_reshape(got, TE_SHAPE(-1)), first, 0)),
                       te_item(te_take(te_reshape(wanted, TE_SHAPE(-1)), first, 0))};
    return te_fail(TE_ERR_ARGUMENT, "element %.0f of %s %zu is %g, and the reference's %g", te_item(first), what, index,
                   values[0], values[1]);
}

// The same values, read backwards from every second element of a larger tensor.
static te_tensor *strided(te_tensor *x) {
    if (te_shape_of(x).rank < 1 || te_shape_of(x).rank == TE_MAX_RANK) return x;
    te_tensor *spread = te_pad(te_unsqueeze(te_flip(x, 0), -1), -1, 1, 0, 1);
    (void)te_eval(spread);
    return te_flip(te_squeeze(te_slice(spread, -1, 1, 2), -1), 0);
}

static te_status make_inputs(const trial *t, int64_t size, bool is_strided) {
    uint64_t mark = te_error_mark();
    if (t->check->make_inputs)
        TE_TRY(te_explain(mark, t->check->make_inputs(t->ctx, size, t->inputs, t->attributes), "make_inputs failed"));
    for (size_t k = 0; k < t->definition->input_count; k++) {
        if (!t->check->make_inputs) t->inputs[k] = te_normal(t->ctx, TE_F32, TE_SHAPE(size, 3), k);
        TE_TRY(te_eval(t->inputs[k]));
        if (is_strided) t->inputs[k] = strided(t->inputs[k]);
    }
    return TE_OK;
}

// Of a random weighting of the outputs. Each input counts as read, whatever the reference reads.
static te_status differentiate(const trial *t, int side, size_t count) {
    te_tensor *loss = te_zeros(t->ctx, TE_F32, TE_SCALAR);
    for (size_t k = 0; k < count; k++)
        loss = te_add(loss, te_sum(te_slice(te_reshape(t->floats[k], TE_SHAPE(-1)), 0, 0, 0), TE_ALL));
    for (size_t k = 0; k < t->definition->output_count; k++) {
        te_tensor *output = t->outputs[side][k];
        if (te_dtype_is_float(te_dtype_of(output)))
            loss = te_add(
                loss, te_sum(te_mul(output, te_uniform(t->ctx, TE_F32, te_shape_of(output), -1 - (int64_t)k)), TE_ALL));
    }
    return te_grad(loss, count, t->floats, t->gradients[side]);
}

static te_status try_inputs(const trial *t) {
    const te_operator_definition *d = t->definition;
    te_operator_call call = {t->ctx, d->input_count, d->output_count, t->inputs, t->attributes, d->user};
    TE_TRY(te_check(te_apply(t->op, d->input_count, t->inputs, t->attributes, t->outputs[0])));
    uint64_t mark = te_error_mark();
    TE_TRY(te_explain(mark, t->check->reference(&call, t->outputs[1]), "the reference failed"));
    for (size_t k = 0; k < d->output_count; k++) TE_TRY(compare(t, "output", k, t->outputs[0][k], t->outputs[1][k]));
    if (!d->gradient) return TE_OK;
    size_t count = 0;
    for (size_t k = 0; k < d->input_count; k++)
        if (te_dtype_is_float(te_dtype_of(t->inputs[k]))) t->floats[count++] = t->inputs[k];
    TE_TRY(differentiate(t, 0, count));
    TE_TRY(differentiate(t, 1, count));
    for (size_t k = 0; k < count; k++)
        TE_TRY(compare(t, "the gradient of float input", k, t->gradients[0][k], t->gradients[1][k]));
    return TE_OK;
}

static te_status try_size(const trial *t, const char *device, int64_t size, bool is_strided) {
    TE_TRY(te_scope_begin(t->ctx));
    te_status status = make_inputs(t, size, is_strided);
    if (status == TE_OK) status = try_inputs(t);
    (void)te_scope_end(t->ctx);
    if (status == TE_OK) return TE_OK;
    return te_fail(status, "%s, on %s, at size %" PRId64 " with %s inputs: %s", t->definition->name, device, size,
                   is_strided ? "strided" : "dense", te_last_error());
}

static te_status try_device(trial *t, const char *device, bool is_required) {
    static const int64_t sizes[] = {7, 0, 1, 1031};
    if (!(t->ctx = te_open(device))) return is_required ? te_last_status() : TE_OK;
    te_status status = TE_OK;
    for (size_t i = 0; i < 2 * TE_COUNT_OF(sizes) && status == TE_OK; i++)
        status = try_size(t, device, sizes[i / 2], i % 2);
    te_close(t->ctx);
    return status;
}

te_status te_check_operator(const te_operator *op, const te_operator_check *check) {
    if (!op || !check || !check->reference)
        return te_fail(TE_ERR_ARGUMENT, "te_check_operator: the operator, the check or its reference is NULL");
    const te_operator_definition *d = &op->definition;
    size_t each = d->input_count + d->output_count;
    te_tensor **all = te_calloc(6 * each, sizeof(te_tensor *));
    int64_t *attributes = te_calloc(d->attribute_count + 1, sizeof *attributes);
    te_status status = TE_ERR_MEMORY;
    if (all && attributes) {
        trial t = {op,
                   d,
                   check,
                   nullptr,
                   all,
                   all + each,
                   {all + 2 * each, all + 3 * each},
                   {all + 4 * each, all + 5 * each},
                   attributes};
        bool runs_on_cpu = !d->shapes || d->cpu;
        status = runs_on_cpu ? try_device(&t, "cpu", true) : TE_OK;
        if (status == TE_OK && (!d->shapes || d->glsl)) status = try_device(&t, "vulkan", !runs_on_cpu);
    }
    free(all);
    free(attributes);
    return te_blame(__func__, status);
}
