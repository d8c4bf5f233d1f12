// Joining, padding, gathering and scattering.
#include "kernel/kernel.h"
#include "ops/build.h"

#include <inttypes.h>
#include <tensorexpr/movement.h>

// Up to this many parts are selected among in the kernel that reads them. More, unless they are fields, are written
// into one buffer.
enum { MOST_OVERLAID_PARTS = 4 };

// Parts with a few elements in each of many rows would each pass over all of that buffer's cache lines. So on the CPU
// they are laid one after another, and the buffer is read transposed. Wider parts must be more to repay that.
enum { MANY_ROWS = 1024, THIN_PART = 4 };

te_node *te_node_overlay(te_node *x, int axis, int64_t before, int64_t size, te_node *background) {
    if (!x || !background) return nullptr;
    te_shape shape = x->shape;
    shape.dim[axis] = size;
    te_node *node = te_node_new(x->graph, TE_NODE_PAD, x->dtype, &shape);
    if (!node) return nullptr;
    node->axis = (uint8_t)axis;
    node->params[node->param_count++] = before;
    return te_node_link(te_node_link(node, x), background);
}

te_node *te_node_pad(te_node *x, int axis, int64_t before, int64_t after, te_node *value) {
    if (!value || !te_node_has_axis(x, &axis)) return nullptr;
    if (before < 0 || after < 0) return te_node_fail(TE_ERR_ARGUMENT, "negative padding");
    if (before > TE_MAX_ELEMENTS || after > TE_MAX_ELEMENTS)
        return te_node_fail(TE_ERR_LIMIT, "more than 2^56 elements");
    if (value->count != 1) return te_node_fail(TE_ERR_SHAPE, "the value is %s, not one element", TE_NODE_TEXT(value));
    value = te_node_cast(te_node_reshape(value, TE_SCALAR), x->dtype);
    return te_node_overlay(x, axis, before, before + x->shape.dim[axis] + after, value);
}

// The shape and type of the parts joined along `axis`.
static te_status measure_parts(size_t count, te_node *const parts[], int axis, te_shape *shape, te_dtype *type) {
    *shape = parts[0]->shape;
    *type = parts[0]->dtype;
    int64_t size = 0;
    for (size_t i = 0; i < count; i++) {
        shape->dim[axis] = parts[i]->shape.rank == shape->rank ? parts[i]->shape.dim[axis] : 0;
        if (!te_shape_equal(shape, &parts[i]->shape))
            return te_fail(TE_ERR_SHAPE, "%s and %s differ on an axis other than %d", TE_NODE_TEXT(parts[0]),
                           TE_NODE_TEXT(parts[i]), axis);
        size += shape->dim[axis];
        if (size > TE_MAX_ELEMENTS) return te_fail(TE_ERR_LIMIT, "more than 2^56 elements");
        *type = te_dtype_promoted(*type, parts[i]->dtype);
    }
    shape->dim[axis] = size;
    return TE_OK;
}

static bool has_thin_parts(const te_shape *shape, int axis, size_t count) {
    double rows = 1, row = 1;
    for (int i = 0; i < shape->rank; i++) *(i < axis ? &rows : &row) *= (double)shape->dim[i];
    double width = row / (double)count;
    return count > MOST_OVERLAID_PARTS && rows >= MANY_ROWS && width <= THIN_PART && 2 * width <= (double)count;
}

// The CPU computes the fields of many short rows in one kernel, where they share their loads, and stores whole rows.
static bool are_fields(size_t count, te_node *const parts[], int axis) {
    bool all = parts[0]->graph->is_host && count <= TE_MOST_FIELDS && axis == parts[0]->shape.rank - 1 && axis > 0 &&
               parts[0]->shape.dim[axis - 1] >= TE_LONG_RUN_OF_RECORDS && parts[0]->count >= TE_MANY_RECORDS;
    for (size_t i = 0; all && i < count; i++) all = parts[i]->shape.dim[axis] == 1;
    return all;
}

static te_node *with_axis_moved(te_node *x, int from, int to) {
    if (!x) return nullptr;
    te_axes order = {.count = x->shape.rank};
    for (int i = 0, next = 0; i < order.count; i++) {
        next += next == from;
        order.axis[i] = i == to ? from : next++;
    }
    return te_node_permute(x, &order);
}

static te_node *join_parts(size_t count, te_node *const parts[], int axis, te_shape shape, te_dtype type) {
    bool overlays = count <= MOST_OVERLAID_PARTS || are_fields(count, parts, axis);
    te_node *result = overlays ? te_node_cast(te_node_int(parts[0], 0), type)
                               : te_node_new(parts[0]->graph, TE_NODE_BLANK, type, &shape);
    int64_t start = 0;
    for (size_t i = 0; i < count && result; i++) {
        te_node *part = te_node_cast(parts[i], type);
        if (overlays) {
            result = te_node_overlay(part, axis, start, shape.dim[axis], result);
        } else {
            te_place place = te_place_dense(&shape);
            place.shape = parts[i]->shape;
            place.offset = start * place.stride[axis];
            result = te_node_update(result, &place, part, TE_UPDATE_PART);
        }
        start += parts[i]->shape.dim[axis];
    }
    return overlays && count > MOST_OVERLAID_PARTS ? te_node_copy(result, TE_COPY_LAID_OUT) : result;
}

// It may replace the parts.
static te_node *concat(size_t count, te_node *parts[], int axis) {
    te_shape shape;
    te_dtype type = TE_BOOL;
    if (!te_node_has_axis(parts[0], &axis) || measure_parts(count, parts, axis, &shape, &type) != TE_OK) return nullptr;
    if (!parts[0]->graph->is_host || !has_thin_parts(&shape, axis, count) || are_fields(count, parts, axis))
        return join_parts(count, parts, axis, shape, type);
    for (size_t i = 0; i < count; i++)
        if (!(parts[i] = with_axis_moved(parts[i], axis, 0))) return nullptr;
    if (measure_parts(count, parts, 0, &shape, &type) != TE_OK) return nullptr;
    return with_axis_moved(join_parts(count, parts, 0, shape, type), 0, axis);
}

static te_tensor *join(const char *name, size_t count, te_tensor *const parts[], int axis, bool stacks) {
    te_call call = {.name = name};
    if (count == 0) return te_call_end(&call, te_call_refuse(&call, "there are no parts"));
    if (!parts) return te_call_end(&call, te_call_refuse(&call, "the array of parts is NULL"));
    for (size_t i = 0; i < count; i++) te_call_admit(&call, parts[i]);
    te_node **nodes = call.error ? nullptr : te_calloc(count, sizeof(te_node *));
    bool ok = nodes != nullptr;
    for (size_t i = 0; i < count && ok; i++) {
        nodes[i] = te_tensor_value(parts[i]);
        if (stacks) nodes[i] = te_node_unsqueeze(nodes[i], axis);
        ok = nodes[i] != nullptr;
    }
    te_node *result = ok ? concat(count, nodes, axis) : nullptr;
    free(nodes);
    return te_call_end(&call, result);
}

static te_node *roll(te_node *x, int axis, int64_t shift) {
    if (!te_node_has_axis(x, &axis)) return nullptr;
    if (x->count == 0) return x;
    int64_t size = x->shape.dim[axis];
    int64_t cut = size - (shift % size + size) % size;
    te_node *parts[] = {te_node_slice(x, axis, cut, size, 1), te_node_slice(x, axis, 0, cut, 1)};
    const int64_t starts[] = {0, size - cut};
    int longer = 2 * cut > size; // it goes on top, so that a kernel can mostly ignore the other
    te_node *zero = te_node_cast(te_node_int(x, 0), x->dtype);
    te_node *shorter = te_node_overlay(parts[!longer], axis, starts[!longer], size, zero);
    return te_node_overlay(parts[longer], axis, starts[longer], size, shorter);
}

static bool is_index(const te_node *index) {
    if (index && !te_dtype_is_integer(index->dtype))
        te_error_set(TE_ERR_DTYPE, "the index is %s, not an integer tensor", TE_NODE_TEXT(index));
    return index && te_dtype_is_integer(index->dtype);
}

te_node *te_node_take_along(te_node *x, te_node *index, int axis) {
    if (!is_index(index) || !te_node_has_axis(x, &axis)) return nullptr;
    te_shape shape = x->shape;
    shape.dim[axis] = 1;
    if (index->shape.rank != shape.rank || !te_shape_broadcast(&shape, &index->shape))
        return te_node_fail(TE_ERR_SHAPE, "the index %s does not fit %s", TE_NODE_TEXT(index), TE_NODE_TEXT(x));
    te_node *node = te_node_new(x->graph, TE_NODE_TAKE, x->dtype, &shape);
    if (node) node->axis = (uint8_t)axis;
    return te_node_link(te_node_link(node, x), index);
}

// The shape of te_take's result.
static bool taken_shape(const te_node *x, const te_node *index, int axis, te_shape *shape) {
    if (x->shape.rank - 1 + index->shape.rank > TE_MAX_RANK) {
        te_error_set(TE_ERR_SHAPE, "the rank would exceed %d", TE_MAX_RANK);
        return false;
    }
    *shape = index->shape;
    for (int i = 0; i < x->shape.rank; i++)
        if (i != axis) *shape = te_shape_inserted(*shape, i < axis ? i : shape->rank, x->shape.dim[i]);
    return true;
}

// All of `index` along `axis`, in the rank of `x`.
static te_node *index_along(const te_node *x, te_node *index, int axis) {
    te_shape shape = {.rank = x->shape.rank};
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = i == axis ? index->count : 1;
    return te_node_reshape(index, shape);
}

te_node *te_node_take(te_node *x, te_node *index, int axis) {
    te_shape shape;
    if (!is_index(index) || !te_node_has_axis(x, &axis) || !taken_shape(x, index, axis, &shape)) return nullptr;
    return te_node_reshape(te_node_take_along(x, index_along(x, index, axis), axis), shape);
}

te_node *te_node_scatter(te_op op, te_node *x, te_node *index, te_node *values, int axis) {
    if (!x || !index || !values) return nullptr;
    te_dtype type = x->dtype;
    te_dtype summed = type == TE_BOOL ? TE_I32 : te_dtype_is_float(type) ? te_dtype_widened(type) : type;
    if (op == TE_OP_ADD && (!(x = te_node_cast(x, summed)) || !(values = te_node_cast(values, summed)))) return nullptr;
    te_node *node = te_node_like(x, TE_NODE_SCATTER, x->dtype);
    if (!node) return nullptr;
    node->op = (uint8_t)op;
    node->axis = (uint8_t)axis;
    te_shape_strides(&x->shape, node->params);
    int rank = x->shape.rank;
    node->params[rank] = 0;
    node->params[rank + 1] = node->params[axis];
    node->params[rank + 2] = x->shape.dim[axis];
    node->param_count = (uint8_t)(rank + 3);
    return te_node_cast(te_node_link(te_node_link(te_node_link(node, x), values), index), type);
}

static te_tensor *index_write(const char *name, te_op op, te_tensor *x, te_tensor *index, te_tensor *values, int axis) {
    te_call call = te_call_on(name, x);
    te_node *positions = te_call_use(&call, index);
    te_node *written = te_call_use(&call, values);
    te_shape shape;
    if (!written || !is_index(positions) || !te_node_has_axis(call.x, &axis) ||
        !taken_shape(call.x, positions, axis, &shape))
        return te_call_end(&call, nullptr);
    written = te_node_full(written, call.x->dtype, &shape);
    shape = call.x->shape;
    shape.dim[axis] = positions->count;
    written = te_node_reshape(written, shape);
    return te_call_end(&call, te_node_scatter(op, call.x, index_along(call.x, positions, axis), written, axis));
}

// Keeps the elements whose column minus row compares to `diagonal` by `keeps`.
static te_tensor *triangle(const char *name, te_op keeps, te_tensor *x, int64_t diagonal) {
    te_call call = te_call_on(name, x);
    if (!call.x) return te_call_end(&call, nullptr);
    int rank = call.x->shape.rank;
    if (rank < 2)
        return te_call_end(&call, te_node_fail(TE_ERR_SHAPE, "%s has fewer than two axes", TE_NODE_TEXT(call.x)));
    te_dtype type = call.x->count <= INT32_MAX ? TE_I32 : TE_I64;
    te_node *column = te_node_cast(te_node_positions(call.x, rank - 1), type);
    te_node *above = te_node_sub(column, te_node_cast(te_node_positions(call.x, rank - 2), type));
    te_node *zero = te_node_cast(te_node_int(call.x, 0), call.x->dtype);
    return te_call_end(&call, te_node_where(te_node_with_int(keeps, above, diagonal), call.x, zero));
}

// Taking from the positions themselves counts from the end and reports a fault; 1 more tells the 0 of that apart.
static te_node *one_hot(te_node *index, int64_t classes, te_dtype type) {
    if (!index || te_dtype_check(type) != TE_OK) return nullptr;
    te_node *numbers = te_node_new(index->graph, TE_NODE_ARANGE, TE_I64, &TE_SHAPE(classes));
    numbers = te_node_with_int(TE_OP_ADD, te_node_cast(numbers, classes <= INT32_MAX ? TE_I32 : TE_I64), 1);
    te_node *chosen = te_node_unsqueeze(te_node_take(numbers, index, 0), -1);
    return te_node_cast(te_node_binary(TE_OP_EQ, chosen, numbers), type);
}

te_tensor *te_concat(size_t count, te_tensor *const parts[], int axis) {
    return join(__func__, count, parts, axis, false);
}

te_tensor *te_stack(size_t count, te_tensor *const parts[], int axis) {
    return join(__func__, count, parts, axis, true);
}

te_tensor *(te_pad)(te_tensor * x, int axis, int64_t before, int64_t after, te_arg value) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_pad(call.x, axis, before, after, te_call_use_arg(&call, value)));
}

te_tensor *te_roll(te_tensor *x, int axis, int64_t shift) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, roll(call.x, axis, shift));
}

te_tensor *te_take(te_tensor *x, te_tensor *index, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_take(call.x, te_call_use(&call, index), axis));
}

te_tensor *te_take_along(te_tensor *x, te_tensor *index, int axis) {
    te_call call = te_call_on(__func__, x);
    return te_call_end(&call, te_node_take_along(call.x, te_call_use(&call, index), axis));
}

te_tensor *te_index_add(te_tensor *x, te_tensor *index, te_tensor *values, int axis) {
    return index_write(__func__, TE_OP_ADD, x, index, values, axis);
}

te_tensor *te_index_set(te_tensor *x, te_tensor *index, te_tensor *values, int axis) {
    return index_write(__func__, TE_OP_SELECT, x, index, values, axis);
}

te_tensor *te_tril(te_tensor *x, int64_t diagonal) { return triangle(__func__, TE_OP_LE, x, diagonal); }

te_tensor *te_triu(te_tensor *x, int64_t diagonal) { return triangle(__func__, TE_OP_GE, x, diagonal); }

te_tensor *te_one_hot(te_tensor *index, int64_t classes, te_dtype type) {
    te_call call = te_call_on(__func__, index);
    return te_call_end(&call, one_hot(call.x, classes, type));
}
