// Contractions of two tensors.
#include "ops/build.h"

#include <string.h>
#include <tensorexpr/reduce.h>

static te_dtype accumulator_type(te_dtype type) { return type == TE_BOOL ? TE_I32 : te_dtype_widened(type); }

// Numbers the axes of a contraction: those of the result from 0, and the reduced ones from TE_MAX_RANK.
typedef struct {
    int8_t label[TE_MAX_NAMES];
    int64_t size[2 * TE_MAX_RANK];
    int next_reduced;
} labelling;

static bool label_long_axes(labelling *axes, const te_named *operand) {
    for (int axis = 0; axis < operand->node->shape.rank; axis++) {
        int8_t *label = &axes->label[operand->name[axis]];
        if (operand->node->shape.dim[axis] == 1) continue;
        if (*label < 0 && axes->next_reduced == 2 * TE_MAX_RANK) {
            te_error_set(TE_ERR_SHAPE, "more than %d axes are summed at once", TE_MAX_RANK);
            return false;
        }
        if (*label < 0) *label = (int8_t)axes->next_reduced++;
        axes->size[*label] = operand->node->shape.dim[axis];
    }
    return true;
}

// Nothing runs along an axis of size 1, so those share the last label once the others are taken.
static uint32_t labels_of(labelling *axes, const te_named *operand) {
    uint32_t labels = 0;
    for (int axis = 0; axis < operand->node->shape.rank; axis++) {
        int8_t *label = &axes->label[operand->name[axis]];
        if (*label < 0)
            *label = (int8_t)(axes->next_reduced < 2 * TE_MAX_RANK ? axes->next_reduced++ : 2 * TE_MAX_RANK - 1);
        labels |= te_labelled(axis, *label);
    }
    return labels;
}

te_node *te_node_contract(te_named a, te_named b, int rank, const int8_t result[]) {
    if (a.node && a.node->dtype == TE_BOOL) a.node = te_node_cast(a.node, TE_I8);
    if (b.node && b.node->dtype == TE_BOOL) b.node = te_node_cast(b.node, TE_I8);
    if (!a.node || !b.node) return nullptr;
    labelling axes = {.next_reduced = TE_MAX_RANK};
    memset(axes.label, -1, sizeof axes.label);
    for (size_t label = 0; label < TE_COUNT_OF(axes.size); label++) axes.size[label] = 1;
    for (int axis = 0; axis < rank; axis++) axes.label[result[axis]] = (int8_t)axis;
    if (!label_long_axes(&axes, &a) || !label_long_axes(&axes, &b)) return nullptr;
    te_shape shape = {.rank = rank};
    memcpy(shape.dim, axes.size, sizeof shape.dim);
    te_node *node = te_node_new(a.node->graph, TE_NODE_DOT, accumulator_type(a.node->dtype), &shape);
    if (!node) return nullptr;
    node->label[0] = labels_of(&axes, &a);
    node->label[1] = labels_of(&axes, &b);
    te_node_link(te_node_link(node, a.node), b.node);
    te_recognize_attention(node);
    return node;
}

// Batch axes are named by their distance from the last of them.
enum { ROW = TE_MAX_RANK, COLUMN, INNER };

static te_named name_matrix(te_node *x, te_dtype type, int8_t first, int8_t second) {
    te_named named = {te_node_cast(x, type), {INNER}};
    int batch_rank = x->shape.rank - 2;
    if (batch_rank < 0) return named;
    for (int axis = 0; axis < batch_rank; axis++) named.name[axis] = (int8_t)(batch_rank - 1 - axis);
    named.name[batch_rank] = first;
    named.name[batch_rank + 1] = second;
    return named;
}

static te_shape batch_shape(const te_node *x) {
    te_shape shape = x->shape;
    shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
    return shape;
}

static te_node *mismatch(const char *cause, const te_node *a, const te_node *b) {
    return te_node_fail(TE_ERR_SHAPE, "%s: %s x %s", cause, TE_NODE_TEXT(a), TE_NODE_TEXT(b));
}

te_node *te_node_wide_matmul(te_node *a, te_node *b) {
    if (!a || !b) return nullptr;
    if (a->shape.rank == 0 || b->shape.rank == 0) return mismatch("an operand has no axes", a, b);
    if (a->shape.dim[a->shape.rank - 1] != b->shape.dim[b->shape.rank > 1 ? b->shape.rank - 2 : 0])
        return mismatch("inner sizes differ", a, b);
    te_shape batch = batch_shape(a);
    te_shape other = batch_shape(b);
    if (!te_shape_broadcast(&batch, &other)) return mismatch("batch sizes do not broadcast", a, b);
    int8_t result[TE_MAX_RANK];
    int rank = 0;
    for (; rank < batch.rank; rank++) result[rank] = (int8_t)(batch.rank - 1 - rank);
    if (a->shape.rank > 1) result[rank++] = ROW;
    if (b->shape.rank > 1) result[rank++] = COLUMN;
    te_dtype type = te_dtype_promoted(a->dtype, b->dtype);
    te_named left = name_matrix(a, type, ROW, INNER);
    return te_node_contract(left, name_matrix(b, type, INNER, COLUMN), rank, result);
}

te_node *te_node_matmul(te_node *a, te_node *b) {
    te_node *product = te_node_wide_matmul(a, b);
    return product ? te_node_cast(product, te_dtype_promoted(a->dtype, b->dtype)) : nullptr;
}

te_tensor *te_matmul(te_tensor *a, te_tensor *b) {
    te_call call = te_call_on(__func__, a);
    return te_call_end(&call, te_node_matmul(call.x, te_call_use(&call, b)));
}
