// Reductions, running sums, and the ops composed of them.
#include "internal.h"

// Folds `count` values of one type.
typedef oracle_value line_fold(oracle_value *const line[], int64_t count, te_dtype type);

static te_axes keeping(te_axes axes) {
    axes.keep = true;
    return axes;
}

static void mark_reduced(te_axes axes, int rank, bool reduced[TE_MAX_RANK]) {
    for (int i = 0; i < TE_MAX_RANK; i++) reduced[i] = axes.count < 0;
    for (int i = 0; i < axes.count; i++) {
        int axis = oracle_axis(axes.axis[i], rank);
        oracle_require(!reduced[axis]);
        reduced[axis] = true;
    }
}

static int64_t line_length(oracle_ref x, te_axes axes) {
    bool reduced[TE_MAX_RANK];
    mark_reduced(axes, x->shape.rank, reduced);
    int64_t length = 1;
    for (int i = 0; i < x->shape.rank; i++) length *= reduced[i] ? x->shape.dim[i] : 1;
    return length;
}

static oracle_ref reduce(oracle_ref x, te_axes axes, line_fold *fold) {
    bool reduced[TE_MAX_RANK];
    mark_reduced(axes, x->shape.rank, reduced);
    te_axes order = {};
    te_shape shape = {};
    for (int i = 0; i < x->shape.rank; i++) {
        if (!reduced[i]) order.axis[order.count++] = i;
        if (!reduced[i] || axes.keep) shape.dim[shape.rank++] = reduced[i] ? 1 : x->shape.dim[i];
    }
    for (int i = 0; i < x->shape.rank; i++) {
        if (reduced[i]) order.axis[order.count++] = i;
    }
    oracle_ref lines = oracle_permute(x, order);
    int64_t length = line_length(x, axes);
    oracle_tensor *result = oracle_new(x->type, shape);
    for (int64_t i = 0; i < result->count; i++) *result->at[i] = fold(lines->at + i * length, length, x->type);
    return result;
}

static oracle_value line_sum(oracle_value *const line[], int64_t count, te_dtype type) {
    oracle_summation sum = {.type = type};
    for (int64_t i = 0; i < count; i++) oracle_accumulate(&sum, 1, (const oracle_value *[]){line[i]});
    return oracle_total(&sum);
}

static oracle_value integer_line_product(oracle_value *const line[], int64_t count) {
    uint64_t product = 1;
    for (int64_t i = 0; i < count; i++) {
        if (line[i]->unknown) return ORACLE_UNKNOWN;
        product *= (uint64_t)line[i]->integer;
    }
    return oracle_integer((int64_t)product);
}

// Unknown if some order of the factors would overflow or underflow on the way.
static oracle_value line_product(oracle_value *const line[], int64_t count, te_dtype type) {
    if (!oracle_is_float(type)) return integer_line_product(line, count);
    const oracle_format *format = oracle_format_of(oracle_working_type(type));
    oracle_value product = oracle_point(1);
    double growing = 1;
    double shrinking = 1;
    double odd_part = 1;
    for (int64_t i = 0; i < count; i++) {
        oracle_value x = *line[i];
        product = oracle_product(product, x);
        if (oracle_is_point(x) && (x.low == 0 || !isfinite(x.low))) continue;
        growing *= fmax(1, fmax(fabs(x.low), fabs(x.high)));
        shrinking *= x.low <= 0 && x.high >= 0 ? 0 : fmin(1, fmin(fabs(x.low), fabs(x.high)));
        odd_part *= oracle_is_point(x) ? ldexp(fabs(x.low), -oracle_lowest_bit(x.low)) : INFINITY;
    }
    if (growing > format->huge / 2 || shrinking < format->tiny * 2) return ORACLE_UNKNOWN;
    bool exact = odd_part < ldexp(1, format->bits);
    return oracle_settle(oracle_widen(product, exact ? 0 : (double)count * format->epsilon), type);
}

static oracle_value line_extreme(oracle_value *const line[], int64_t count, te_dtype type, bool greatest) {
    oracle_value best = *line[0];
    double (*better)(double, double) = greatest ? fmax : fmin;
    for (int64_t i = 0; i < count; i++) {
        oracle_value x = *line[i];
        if (x.unknown || (oracle_is_float(type) && oracle_is_nan(x))) return x;
        if (oracle_is_float(type))
            best = (oracle_value){.low = better(best.low, x.low), .high = better(best.high, x.high)};
        else if ((x.integer > best.integer) == greatest)
            best = x;
    }
    return oracle_is_float(type) ? oracle_either_zero(best) : best;
}

static oracle_value line_max(oracle_value *const line[], int64_t count, te_dtype type) {
    return line_extreme(line, count, type, true);
}

static oracle_value line_min(oracle_value *const line[], int64_t count, te_dtype type) {
    return line_extreme(line, count, type, false);
}

static oracle_ref summable(oracle_ref x) { return oracle_is_float(x->type) ? x : oracle_cast(x, TE_I64); }

oracle_ref oracle_sum(oracle_ref x, te_axes axes) { return reduce(summable(x), axes, line_sum); }
oracle_ref oracle_prod(oracle_ref x, te_axes axes) { return reduce(summable(x), axes, line_product); }
oracle_ref oracle_any(oracle_ref x, te_axes axes) { return reduce(oracle_cast(x, TE_BOOL), axes, line_sum); }
oracle_ref oracle_all(oracle_ref x, te_axes axes) { return reduce(oracle_cast(x, TE_BOOL), axes, line_product); }

oracle_ref oracle_max(oracle_ref x, te_axes axes) {
    oracle_require(line_length(x, axes) > 0);
    return reduce(x, axes, line_max);
}

oracle_ref oracle_min(oracle_ref x, te_axes axes) {
    oracle_require(line_length(x, axes) > 0);
    return reduce(x, axes, line_min);
}

oracle_ref oracle_cumsum(oracle_ref x, int axis) {
    oracle_ref result = oracle_copy(summable(x));
    oracle_ref lines = oracle_axis_last(result, axis);
    int64_t length = lines->shape.dim[lines->shape.rank - 1];
    oracle_summation sum = {.type = result->type};
    for (int64_t i = 0; i < lines->count; i++) {
        if (i % length == 0) sum = (oracle_summation){.type = result->type};
        oracle_accumulate(&sum, 1, (const oracle_value *[]){lines->at[i]});
        *lines->at[i] = oracle_total(&sum);
    }
    return result;
}

// The composite ops work in f32 or f64 and round once, at the end.
static oracle_ref working(oracle_ref x) { return oracle_cast(x, oracle_working_type(x->type)); }

// The library may multiply by a reciprocal.
static oracle_ref quotient(oracle_ref x, oracle_ref y) {
    oracle_ref result = oracle_div(x, y);
    for (int64_t i = 0; i < result->count; i++) {
        oracle_value widened = oracle_widen(*result->at[i], 2 * oracle_format_of(result->type)->epsilon);
        *result->at[i] = oracle_settle(widened, result->type);
    }
    return result;
}

static oracle_ref average(oracle_ref x, te_axes axes) {
    return quotient(oracle_sum(x, axes), oracle_number(te_arg_int(line_length(x, axes))));
}

static oracle_ref centered_on_max(oracle_ref x, int axis) { return oracle_sub(x, oracle_max(x, TE_KEEP(axis))); }

oracle_ref oracle_mean(oracle_ref x, te_axes axes) {
    return oracle_cast(average(working(x), axes), oracle_float_type(x->type));
}

oracle_ref oracle_var(oracle_ref x, te_axes axes) {
    oracle_ref deviation = oracle_sub(working(x), average(working(x), keeping(axes)));
    return oracle_cast(average(oracle_square(deviation), axes), oracle_float_type(x->type));
}

oracle_ref oracle_logsumexp(oracle_ref x, te_axes axes) {
    oracle_ref zero = oracle_number(te_arg_int(0));
    oracle_ref peak =
        line_length(x, axes) ? oracle_max(working(x), keeping(axes)) : oracle_sum(working(x), keeping(axes));
    oracle_ref shift = oracle_where(oracle_isinf(peak), zero, peak);
    oracle_ref logarithm = oracle_log(oracle_sum(oracle_exp(oracle_sub(working(x), shift)), axes));
    return oracle_cast(oracle_add(logarithm, oracle_reshape(shift, logarithm->shape)), oracle_float_type(x->type));
}

// Between two products, weights of 16 bits are rounded before they are divided by their sum.
static oracle_ref rounded_at_any_scale(oracle_ref weights) {
    const oracle_format *format = oracle_format_of(weights->type);
    for (int64_t i = 0; oracle_type_size(weights->type) == 2 && i < weights->count; i++) {
        oracle_value x = oracle_widen(*weights->at[i], 2 * format->epsilon);
        if (x.low < format->tiny) x.low = fmax(0, x.low - format->tiny * format->epsilon);
        if (x.high < format->tiny) x.high += format->tiny * format->epsilon;
        *weights->at[i] = x;
    }
    return weights;
}

oracle_ref oracle_softmax(oracle_ref x, int axis) {
    if (line_length(x, TE_AXES(axis)) == 0) return oracle_cast(x, oracle_float_type(x->type));
    oracle_ref weights = oracle_exp(centered_on_max(working(x), axis));
    weights = quotient(weights, oracle_sum(weights, TE_KEEP(axis)));
    return rounded_at_any_scale(oracle_cast(weights, oracle_float_type(x->type)));
}

oracle_ref oracle_log_softmax(oracle_ref x, int axis) {
    if (line_length(x, TE_AXES(axis)) == 0) return oracle_cast(x, oracle_float_type(x->type));
    oracle_ref centered = centered_on_max(working(x), axis);
    oracle_ref logarithm = oracle_log(oracle_sum(oracle_exp(centered), TE_KEEP(axis)));
    return oracle_cast(oracle_sub(centered, logarithm), oracle_float_type(x->type));
}
