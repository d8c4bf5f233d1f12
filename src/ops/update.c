// Writing through views.
#include "ops/build.h"

#include <string.h>

te_place te_place_dense(const te_shape *shape) {
    te_place place = {.shape = *shape};
    te_shape_strides(shape, place.stride);
    return place;
}

te_place te_place_viewed(const te_place *source, const te_view *view) {
    te_place place = {.shape = view->shape, .offset = source->offset};
    for (int axis = 0; axis < source->shape.rank; axis++) place.offset += view->start[axis] * source->stride[axis];
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->source[axis] != TE_NO_AXIS)
            place.stride[axis] = view->step[axis] * source->stride[view->source[axis]];
    return place;
}

// Gives a place that is not empty another shape. Returns false if no strides can describe that.
static bool reshape_place(te_place *place, const te_shape *shape) {
    te_place result = {.shape = *shape, .offset = place->offset};
    int source = place->shape.rank;
    int64_t left = 1; // elements, `stride` apart, that the axes of the source taken so far still offer
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        while (left % shape->dim[axis] != 0) {
            if (place->shape.dim[--source] == 1) continue;
            if (left == 1) stride = place->stride[source];
            if (place->stride[source] != stride * left) return false;
            left *= place->shape.dim[source];
        }
        result.stride[axis] = stride;
        stride *= shape->dim[axis];
        left /= shape->dim[axis];
    }
    *place = result;
    return true;
}

static bool follow_link(te_place *place, const te_node *link) {
    if (link->kind == TE_NODE_RESHAPE) return reshape_place(place, &link->shape);
    te_view view = te_view_of(link);
    *place = te_place_viewed(place, &view);
    return true;
}

bool te_place_of_view(const te_node *chain, const te_node *base, te_place *place) {
    TE_LIST(const te_node *) links = {};
    bool ok = chain->count > 0;
    for (; ok && chain != base && chain->kind != TE_NODE_BLANK; chain = chain->in[0]) ok = TE_PUSH(links, chain);
    te_place found = te_place_dense(&chain->shape);
    while (ok && links.count > 0) ok = follow_link(&found, links.items[--links.count]);
    free(links.items);
    if (ok) *place = found;
    return ok;
}

static bool is_all_in_order(const te_place *place, int64_t count) {
    int64_t stride = 1;
    for (int axis = place->shape.rank - 1; axis >= 0; axis--) {
        if (place->shape.dim[axis] > 1 && place->stride[axis] != stride) return false;
        stride *= place->shape.dim[axis];
    }
    return stride == count;
}

te_node *te_node_at(te_node *x, const te_place *place) {
    if (!x || !(x = te_node_reshape(x, TE_SHAPE(x->count)))) return nullptr;
    te_view view = {.shape = place->shape, .start = {place->offset}};
    for (int axis = 0; axis < place->shape.rank; axis++) {
        view.source[axis] = place->stride[axis] ? 0 : TE_NO_AXIS;
        view.step[axis] = place->stride[axis];
    }
    return te_node_view(x, &view);
}

te_node *te_node_update(te_node *old, const te_place *place, te_node *value, te_update_rule rule) {
    te_node *node = old && value ? te_node_like(old, TE_NODE_UPDATE, old->dtype) : nullptr;
    if (!node) return nullptr;
    node->op = (uint8_t)rule;
    for (int axis = 0; axis < place->shape.rank; axis++) node->params[node->param_count++] = place->stride[axis];
    node->params[node->param_count++] = place->offset;
    return te_node_link(te_node_link(node, old), value);
}

// One step from a base toward a view of it: the `place` in `old`, which is dense.
typedef struct {
    te_node *old;
    te_place place;
} stage;
typedef TE_LIST(stage) stage_list;

// Follows a view's chain from the base. Most need one stage; a reshape that no strides describe starts another.
static bool find_stages(te_node *base, const te_node *chain, stage_list *stages) {
    TE_LIST(const te_node *) links = {};
    bool ok = true;
    for (; ok && chain->kind != TE_NODE_BLANK; chain = chain->in[0]) ok = TE_PUSH(links, chain);
    stage last = {base, te_place_dense(&base->shape)};
    while (ok && links.count > 0) {
        const te_node *link = links.items[--links.count];
        if (!follow_link(&last.place, link)) {
            ok = TE_PUSH(*stages, last) && (last.old = te_node_at(last.old, &last.place));
            last.place = te_place_dense(&link->shape);
        }
    }
    free(links.items);
    return ok && TE_PUSH(*stages, last);
}

bool te_place_nests(const te_place *place) {
    for (int axis = 0; axis < place->shape.rank; axis++) {
        int64_t stride = llabs(place->stride[axis]);
        int64_t reach = 0;
        for (int other = 0; other < place->shape.rank; other++)
            if (other != axis && llabs(place->stride[other]) <= stride)
                reach += llabs(place->stride[other]) * (place->shape.dim[other] - 1);
        if (place->shape.dim[axis] > 1 && stride <= reach) return false;
    }
    return true;
}

static int64_t base_position(const stage_list *stages, int64_t element) {
    for (size_t i = stages->count; i-- > 0;) {
        const te_place *place = &stages->items[i].place;
        int64_t position = place->offset;
        for (int axis = place->shape.rank - 1; axis >= 0; axis--) {
            position += element % place->shape.dim[axis] * place->stride[axis];
            element /= place->shape.dim[axis];
        }
        element = position;
    }
    return element;
}

// Visits each of the `count` elements of the view.
static te_status check_no_repeats(const stage_list *stages, int64_t count) {
    int64_t base_count = stages->items[0].old->count;
    bool repeats = count > base_count;
    uint8_t *seen = repeats ? nullptr : te_calloc((size_t)base_count / 8 + 1, 1);
    if (!repeats && !seen) return TE_ERR_MEMORY;
    for (int64_t element = 0; element < count && !repeats; element++) {
        int64_t position = base_position(stages, element);
        repeats = te_has_bit(seen[position / 8], (int)(position % 8));
        seen[position / 8] |= (uint8_t)te_bit((int)(position % 8));
    }
    free(seen);
    return repeats ? te_fail(TE_ERR_ARGUMENT, "the target is a view that repeats elements") : TE_OK;
}

// Writes by position, for a view that repeats no element though one of its stages does.
static te_node *scatter_through(const te_node *chain, te_node *base, te_node *value) {
    te_node *positions = te_node_like(base, TE_NODE_ARANGE, TE_I64);
    te_node *index = te_node_reshape(positions ? te_view_apply(chain, nullptr, positions) : nullptr, TE_SHAPE(-1));
    te_node *flat = te_node_reshape(base, TE_SHAPE(-1));
    te_node *written = te_node_scatter(TE_OP_SELECT, flat, index, te_node_reshape(value, TE_SHAPE(-1)), 0);
    return te_node_copy(te_node_reshape(written, base->shape), TE_COPY_ASSIGNED);
}

static te_node *write_through(const stage_list *stages, const te_node *chain, te_node *value) {
    bool all_nest = true;
    for (size_t i = 0; i < stages->count; i++) all_nest &= te_place_nests(&stages->items[i].place);
    if (!all_nest && check_no_repeats(stages, chain->count) != TE_OK) return nullptr;
    if (!all_nest && stages->count > 1) return scatter_through(chain, stages->items[0].old, value);
    for (size_t i = stages->count; i-- > 0;) {
        const stage *next = &stages->items[i];
        if (is_all_in_order(&next->place, next->old->count))
            value = te_node_copy(te_node_reshape(value, next->old->shape), TE_COPY_ASSIGNED);
        else
            value = te_node_update(next->old, &next->place, value, TE_UPDATE_ASSIGNED);
    }
    return value;
}

// NumPy lets a value have more axes than its target, if they lead and have size 1.
static te_node *without_leading_axes(te_node *value, int rank) {
    te_shape shape = value->shape;
    while (shape.rank > rank && shape.dim[0] == 1)
        memmove(shape.dim, shape.dim + 1, (size_t)--shape.rank * sizeof(int64_t));
    return te_node_reshape(value, shape);
}

te_node *te_node_assigned(te_tensor *target, te_node *value) {
    if (!value) return nullptr;
    const te_node *chain = target->node;
    if (target->is_read_only) return te_node_fail(TE_ERR_ARGUMENT, "the target wraps const memory");
    bool is_number = value->kind == TE_NODE_NUMBER && !(value->flags & TE_NODE_NAMED);
    if (target->base && chain->count == 0 && value->count > 0 && !is_number)
        return te_node_fail(TE_ERR_SHAPE, "the target %s is empty, and the value %s is not", TE_NODE_TEXT(chain),
                            TE_NODE_TEXT(value));
    value = te_node_full(without_leading_axes(value, chain->shape.rank), chain->dtype, &chain->shape);
    if (!value || !target->base) return te_node_copy(value, TE_COPY_ASSIGNED);
    te_node *base = te_tensor_value(target->base);
    if (chain->count == 0 || !base) return base;
    stage_list stages = {};
    te_node *result = find_stages(base, chain, &stages) ? write_through(&stages, chain, value) : nullptr;
    free(stages.items);
    return result;
}
