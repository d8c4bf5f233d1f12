// What all optimizers share: their state, master copies, weight decay, clipping and the loss scale.
#include "train/clip.h"
#include "train/int8_moments.h"
#include "train/methods.h"

#include <math.h>
#include <stdlib.h>

enum { STEPS, LOSS_SCALE, GOOD_STEPS, SHARED_STATE };
enum { MOST_STATE = TE_INT8_STATE }; // for the moments of one parameter
static_assert((int)MOST_STATE >= (int)TE_MOST_MOMENTS, "each moment has a tensor");

// A scale that had reached 0 or infinity could never come back.
static const double LEAST_SCALE = 0x1p-64, GREATEST_SCALE = 0x1p64;

typedef struct {
    te_tensor *master; // the parameter itself, unless that has 16 bits
    te_tensor **moments;
} slot;

// It keeps each of `parameters` and of `state`, into which `slots` point.
struct te_optimizer {
    te_optimizer_options options;
    te_context *ctx;
    te_rule *rule;
    int moments; // tensors for each parameter
    te_dtype scalar_type;
    size_t count, state_count;
    te_tensor **parameters, **state;
    te_tensor **gradients; // room for those of one step
    slot *slots;
};

te_optimizer_options te_optimizer_defaults(te_method method) {
    const te_method_row *row = te_method_row_of(method);
    if (!row) return (te_optimizer_options){.method = method};
    return (te_optimizer_options){method,       row->momentum,     row->decay,
                                  row->epsilon, row->weight_decay, .scale_interval = 2000};
}

static bool is_below(double value, double limit) { return isgreaterequal(value, 0) && isless(value, limit); }

static const char *fault_in(const te_optimizer_options *o) {
    if (!te_method_row_of(o->method)) return "the method is no te_method";
    if (!is_below(o->momentum, 1) || !is_below(o->decay, 1)) return "momentum or decay is not in [0, 1)";
    if (!is_below(o->epsilon, INFINITY) || !is_below(o->weight_decay, INFINITY) || !is_below(o->max_norm, INFINITY) ||
        !is_below(o->loss_scale, INFINITY))
        return "epsilon, weight_decay, max_norm or loss_scale is negative or not finite";
    if (o->int8_moments && o->method != TE_ADAM && o->method != TE_ADAMW) return "int8_moments needs Adam or AdamW";
    return o->loss_scale > 0 && o->scale_interval < 1 ? "scale_interval is not positive" : nullptr;
}

static int by_address(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)(*(te_tensor *const *)left), b = (uintptr_t)(*(te_tensor *const *)right);
    return (a > b) - (a < b);
}

static te_tensor *refusal_of_parameters(te_optimizer *o) {
    for (size_t i = 0; i < o->count; i++) {
        if (!te_is_float(o->parameters[i]))
            return te_refuse(o->parameters[0], TE_ERR_DTYPE, "parameter %zu is not a float tensor", i);
        o->gradients[i] = o->parameters[i];
    }
    qsort(o->gradients, o->count, sizeof o->gradients[0], by_address);
    for (size_t i = 1; i < o->count; i++)
        if (o->gradients[i] == o->gradients[i - 1])
            return te_refuse(o->parameters[0], TE_ERR_ARGUMENT, "a parameter is listed twice");
    return nullptr;
}

static te_tensor *add_state(te_optimizer *o, te_tensor *value) { return o->state[o->state_count++] = te_keep(value); }

// Stores the state now, so that the first step has the same plan as every other.
static te_status make_state(te_optimizer *o) {
    for (size_t i = 0; i < o->count; i++)
        if (te_dtype_of(o->parameters[i]) == TE_F64) o->scalar_type = TE_F64;
    add_state(o, te_zeros(o->ctx, TE_I64, TE_SCALAR));
    add_state(o, te_full(o->ctx, TE_F32, TE_SCALAR, o->options.loss_scale > 0 ? o->options.loss_scale : 1));
    add_state(o, te_zeros(o->ctx, TE_I64, TE_SCALAR));
    for (size_t i = 0; i < o->count; i++) {
        te_tensor *parameter = o->parameters[i];
        te_dtype type = te_wide_type(parameter);
        o->slots[i].master = te_dtype_of(parameter) == type ? parameter : add_state(o, te_cast(parameter, type));
        o->slots[i].moments = &o->state[o->state_count];
        te_tensor *int8[TE_INT8_STATE] = {};
        if (o->options.int8_moments) te_int8_moments_start(parameter, int8);
        for (int m = 0; m < o->moments; m++)
            add_state(o, int8[m] ? int8[m] : te_zeros(o->ctx, type, te_shape_of(parameter)));
    }
    return te_eval_many(o->state_count, o->state);
}

// Returns an error tensor, or NULL if `o` is ready.
static te_tensor *set_up(te_optimizer *o, size_t count, te_tensor *const parameters[]) {
    const char *fault = fault_in(&o->options);
    if (fault) return te_refuse(parameters[0], TE_ERR_ARGUMENT, "%s", fault);
    const te_method_row *row = te_method_row_of(o->options.method);
    o->rule = row->rule;
    o->moments = row->moments + (row->has_velocity && o->options.momentum > 0);
    if (o->options.int8_moments) o->moments = TE_INT8_STATE;
    o->parameters = calloc(count, sizeof o->parameters[0]);
    o->gradients = calloc(count, sizeof o->gradients[0]);
    o->slots = calloc(count, sizeof o->slots[0]);
    o->state = calloc(SHARED_STATE + count * (1 + MOST_STATE), sizeof o->state[0]);
    if (!o->parameters || !o->gradients || !o->slots || !o->state)
        return te_refuse(parameters[0], TE_ERR_MEMORY, "out of host memory");
    for (; o->count < count; o->count++) o->parameters[o->count] = te_keep(parameters[o->count]);
    te_tensor *error = refusal_of_parameters(o);
    if (error) return error;
    te_forbid_compile(o->ctx, "te_optimizer_new"); // each run would start the state afresh
    te_status status = make_state(o);
    return status == TE_OK ? nullptr : te_refuse(parameters[0], status, "%s", te_last_error());
}

te_optimizer *te_optimizer_new(te_optimizer_options options, size_t count, te_tensor *const parameters[]) {
    if (count == 0 || !parameters) {
        te_check(te_refuse(nullptr, TE_ERR_ARGUMENT, "%s: there are no parameters", __func__));
        return nullptr;
    }
    te_layer layer = te_layer_begin(__func__, count, count, parameters);
    te_optimizer *o = layer.error ? nullptr : calloc(1, sizeof *o);
    te_tensor *error = layer.error;
    if (o) {
        *o = (te_optimizer){.options = options, .ctx = layer.ctx, .scalar_type = TE_F32};
        error = set_up(o, count, parameters);
    } else if (!error) {
        error = te_refuse(parameters[0], TE_ERR_MEMORY, "out of host memory");
    }
    if (!error) {
        te_scope_end(layer.ctx);
        return o;
    }
    te_optimizer_free(o);
    te_check(te_layer_end(&layer, error));
    return nullptr;
}

void te_optimizer_free(te_optimizer *optimizer) {
    if (!optimizer) return;
    for (size_t i = 0; i < optimizer->count; i++) te_release(optimizer->parameters[i]);
    for (size_t i = 0; i < optimizer->state_count; i++) te_release(optimizer->state[i]);
    free(optimizer->parameters);
    free(optimizer->gradients);
    free(optimizer->slots);
    free(optimizer->state);
    free(optimizer);
}

te_tensor *te_optimizer_state(const te_optimizer *optimizer, size_t index) {
    return optimizer && index < optimizer->state_count ? optimizer->state[index] : nullptr;
}

// Assigns `value`, unless there is a condition and it is false.
static void assign_if(te_tensor *condition, te_tensor *target, te_tensor *value) {
    te_assign(target, condition ? te_where(condition, value, target) : value);
}

static void adapt_loss_scale(const te_optimizer *o, te_tensor *is_finite) {
    te_tensor *scale = o->state[LOSS_SCALE], *good = te_add(o->state[GOOD_STEPS], 1);
    te_tensor *grows = te_ge(good, o->options.scale_interval);
    te_tensor *factor = te_where(is_finite, te_where(grows, 2.0, 1.0), 0.5);
    te_assign(scale, te_clip(te_mul(scale, factor), LEAST_SCALE, GREATEST_SCALE));
    te_assign(o->state[GOOD_STEPS], te_where(te_and(is_finite, te_not(grows)), good, 0));
}

// Widens, unscales and clips o->gradients. Returns whether to take the step, or NULL for always.
static te_tensor *prepare_gradients(const te_optimizer *o, bool are_scaled) {
    for (size_t i = 0; i < o->count; i++) {
        o->gradients[i] = te_as(o->gradients[i], te_dtype_of(o->slots[i].master));
        if (are_scaled) o->gradients[i] = te_div(o->gradients[i], o->state[LOSS_SCALE]);
    }
    if (!are_scaled && o->options.max_norm == 0) return nullptr;
    te_tensor *norm = te_global_norm(o->count, o->gradients);
    if (o->options.max_norm > 0) {
        te_tensor *factor = te_clip_factor(norm, o->options.max_norm);
        for (size_t i = 0; i < o->count; i++) o->gradients[i] = te_mul(factor, o->gradients[i]);
    }
    return are_scaled ? te_lt(norm, INFINITY) : nullptr;
}

// 1 - decay^steps, with no cancellation.
static te_tensor *share_seen(te_tensor *steps, double decay) {
    return te_neg(te_expm1(te_mul(steps, te_logarithm(decay))));
}

static te_step shared_scalars(const te_optimizer *o, te_arg rate) {
    if (rate.kind == TE_ARG_TENSOR) rate.tensor = te_reshape(rate.tensor, TE_SCALAR);
    te_step step = {.options = &o->options, .rate = te_full(o->ctx, o->scalar_type, TE_SCALAR, rate)};
    te_tensor *steps = te_cast(te_add(o->state[STEPS], 1), o->scalar_type);
    step.unbiased_rate = te_div(step.rate, share_seen(steps, o->options.momentum));
    step.square_unbias = te_reciprocal(share_seen(steps, o->options.decay));
    return step;
}

// Returns what to subtract from the weights, and fills in the next values of the slot's moments.
static te_tensor *apply_rule(const te_optimizer *o, const te_step *step, const slot *own, te_tensor *gradient,
                             te_tensor *next[MOST_STATE]) {
    if (!o->options.int8_moments) {
        for (int m = 0; m < o->moments; m++) next[m] = own->moments[m];
        return o->rule(step, gradient, next);
    }
    te_tensor *moments[2];
    te_int8_moments_decode(own->moments, own->master, moments);
    te_tensor *change = o->rule(step, gradient, moments);
    te_int8_moments_encode(moments, next);
    return change;
}

static void update(const te_optimizer *o, bool are_scaled, te_arg rate) {
    te_tensor *condition = prepare_gradients(o, are_scaled);
    te_step step = shared_scalars(o, rate);
    double decay = o->options.weight_decay;
    te_tensor *shrinkage = o->options.method == TE_ADAMW && decay > 0 ? te_sub(1, te_mul(step.rate, decay)) : nullptr;
    for (size_t i = 0; i < o->count; i++) {
        te_tensor *master = o->slots[i].master, *gradient = o->gradients[i], *next[MOST_STATE] = {};
        if (decay > 0 && !shrinkage) gradient = te_add(gradient, te_mul(decay, master));
        te_tensor *change = apply_rule(o, &step, &o->slots[i], gradient, next);
        for (int m = 0; m < o->moments; m++) assign_if(condition, o->slots[i].moments[m], next[m]);
        assign_if(condition, master, te_sub(shrinkage ? te_mul(shrinkage, master) : master, change));
        if (master != o->parameters[i]) te_assign(o->parameters[i], master);
    }
    assign_if(condition, o->state[STEPS], te_add(o->state[STEPS], 1));
    if (condition) adapt_loss_scale(o, condition);
}

// A step is a record of its own, whose failure would drop only its own statements. So hand that on to the one outside.
static te_status reported(const te_optimizer *o, const char *name, te_status status) {
    if (status == TE_OK) return TE_OK;
    return te_fail_record(te_refuse(o->parameters[0], status, "%s: %s", name, te_last_error()));
}

static te_status begin(const te_optimizer *o, const char *name) {
    if (!o) return te_check(te_refuse(nullptr, TE_ERR_ARGUMENT, "%s: the optimizer is NULL", name));
    return reported(o, name, te_record(o->ctx));
}

static te_tensor *checked_gradient(te_tensor *parameter, te_tensor *gradient, size_t index) {
    if (!gradient) return te_refuse(parameter, TE_ERR_ARGUMENT, "gradient %zu is NULL", index);
    if (te_check(gradient) != TE_OK || te_has_shape(gradient, te_shape_of(parameter))) return gradient;
    return te_refuse(parameter, TE_ERR_SHAPE, "gradient %zu is %s, and its parameter %s", index, TE_SIZES(gradient),
                     TE_SIZES(parameter));
}

te_status(te_optimizer_step)(te_optimizer *optimizer, te_tensor *const gradients[], te_arg rate) {
    te_status status = begin(optimizer, __func__);
    if (!optimizer || status != TE_OK) return status;
    for (size_t i = 0; i < optimizer->count; i++)
        optimizer->gradients[i] = checked_gradient(optimizer->parameters[i], gradients ? gradients[i] : nullptr, i);
    update(optimizer, false, rate);
    return reported(optimizer, __func__, te_commit(optimizer->ctx));
}

te_status(te_minimize)(te_optimizer *optimizer, te_tensor *loss, te_arg rate) {
    te_status status = begin(optimizer, __func__);
    if (!optimizer || status != TE_OK) return status;
    bool is_scaled = optimizer->options.loss_scale > 0;
    if (is_scaled) loss = te_mul(te_wide(loss), optimizer->state[LOSS_SCALE]);
    if (te_grad(loss, optimizer->count, optimizer->parameters, optimizer->gradients) == TE_OK)
        update(optimizer, is_scaled, rate);
    return reported(optimizer, __func__, te_commit(optimizer->ctx));
}
