// Attention: recognising it, and te_attention.
#include "base/float_state.h"
#include "ops/build.h"

#include <math.h>
#include <tensorexpr/attention.h>

// How many nodes are searched for the DOT that scores come from.
enum { MOST_SEARCHED = 64 };

static bool is_map(const te_node *node, te_op op) { return node->kind == TE_NODE_MAP && node->op == op; }

static te_node *past_copies(te_node *node, te_copy_rule rule) {
    while (node->kind == TE_NODE_COPY && (node->op == TE_COPY_PLAIN || node->op == rule)) node = node->in[0];
    return node;
}

static bool is_fold_of(const te_node *node, te_op op, const te_node *input, int axis) {
    if (node->kind != TE_NODE_REDUCE || node->op != op || node->in[0] != input) return false;
    for (int other = 0; other < input->shape.rank; other++)
        if (te_label(node->label[0], other) != (other == axis ? TE_MAX_RANK + axis : other)) return false;
    return node->shape.rank == input->shape.rank;
}

bool te_match_softmax(const te_node *node, int axis, te_softmax_parts *parts) {
    if (node->kind == TE_NODE_COPY && node->op == TE_COPY_SOFTMAX) node = node->in[0];
    bool is_product = is_map(node, TE_OP_MUL) && is_map(node->in[1], TE_OP_RECIPROCAL);
    if (node->dtype != TE_F32 || !(is_product || is_map(node, TE_OP_DIV))) return false;
    const te_node *weight = node->in[0];
    if (!is_map(weight, TE_OP_EXP) || !is_map(weight->in[0], TE_OP_SUB)) return false;
    te_node *const *difference = weight->in[0]->in;
    te_node *peak = past_copies(difference[1], TE_COPY_DETACHED);
    *parts = (te_softmax_parts){difference[0], peak, is_product ? node->in[1]->in[0] : node->in[1],
                                past_copies(difference[1], TE_COPY_PLAIN) != peak};
    return parts->scores->dtype == TE_F32 && is_fold_of(parts->peak, TE_OP_MAXIMUM, parts->scores, axis) &&
           is_fold_of(parts->total, TE_OP_ADD, weight, axis);
}

int te_summed_axis(const te_node *dot) {
    int summed = -1;
    for (int k = 0; k < 2; k++) {
        for (int axis = 0; axis < dot->in[k]->shape.rank; axis++) {
            int label = te_label(dot->label[k], axis);
            if (label > TE_MAX_RANK) return -1;
            if (k == 0 && label == TE_MAX_RANK) summed = axis;
        }
    }
    return summed;
}

static bool is_zero(const te_node *node) {
    return node->kind == TE_NODE_NUMBER && !(node->flags & TE_NODE_NAMED) && te_number_word(node->number, TE_F64) == 0;
}

static bool is_linear_in(const te_node *node, int k) {
    if (k >= node->input_count || !te_dtype_is_float(node->dtype) || node->dtype == TE_F64) return false;
    if (!te_shape_equal(&node->shape, &node->in[k]->shape)) return false;
    if (node->kind == TE_NODE_COPY) return node->op == TE_COPY_PLAIN;
    if (is_map(node, TE_OP_SELECT)) return is_zero(node->in[3 - k]);
    return is_map(node, TE_OP_MUL) || (k == 0 && (is_map(node, TE_OP_DIV) || is_map(node, TE_OP_CAST)));
}

// The path, shorter than `limit`, from `node` to a softmax in which it is linear; or 0.
static te_path find_softmax(const te_node *node, int axis, te_path limit, te_softmax_parts *parts) {
    if (te_match_softmax(node, axis, parts)) return TE_PATH_END;
    for (te_path step = 0; step < 2 && limit > 2; step++) {
        int k = te_path_input(step, node->input_count);
        te_path rest = is_linear_in(node, k) ? find_softmax(node->in[k], axis, limit / 2, parts) : 0;
        if (rest) return rest << 1 | step;
    }
    return 0;
}

// Whether `node` is an elementwise function of a DOT. It marks the nodes on the way.
static bool comes_from_dot(te_node *node, int64_t count, int *budget) {
    if (node->count != count || --*budget < 0) return false;
    bool found = node->kind == TE_NODE_DOT;
    bool is_elementwise = node->kind == TE_NODE_MAP || node->kind == TE_NODE_COPY || node->kind == TE_NODE_RESHAPE;
    for (int k = 0; is_elementwise && k < node->input_count; k++) found |= comes_from_dot(node->in[k], count, budget);
    if (found) node->flags |= TE_NODE_NEVER_CACHED;
    return found;
}

void te_recognize_attention(te_node *dot) {
    int axis = te_summed_axis(dot);
    if (axis < 0 || dot->dtype != TE_F32 || dot->in[0]->shape.dim[axis] < 2) return;
    te_softmax_parts parts;
    int budget = MOST_SEARCHED;
    te_path path = find_softmax(dot->in[0], axis, TE_PATH_LIMIT, &parts);
    if (!path || !comes_from_dot(parts.scores, parts.scores->count, &budget)) return;
    parts.peak->flags |= TE_NODE_NEVER_CACHED;
    parts.total->flags |= TE_NODE_NEVER_CACHED;
    dot->op = TE_DOT_SOFTMAX;
    dot->axis = (uint8_t)path;
    te_node_link(dot, parts.scores);
}

// --- te_attention ---

static int64_t dim_from_end(const te_node *x, int distance) {
    return distance <= x->shape.rank ? x->shape.dim[x->shape.rank - distance] : 1;
}

// `x` with its axis `distance` from the end, which holds heads or has size 1, split among the key heads.
static te_node *split_heads(te_node *x, int distance, int64_t key_heads) {
    if (!x || x->shape.rank < distance) return x;
    if (x->shape.rank == TE_MAX_RANK) return te_node_fail(TE_ERR_SHAPE, "%s has too many axes", TE_NODE_TEXT(x));
    int axis = x->shape.rank - distance;
    int64_t groups = x->shape.dim[axis] == 1 || key_heads == 0 ? 1 : key_heads;
    te_shape shape = te_shape_inserted(x->shape, axis, groups);
    shape.dim[axis + 1] /= groups;
    return te_node_reshape(x, shape);
}

typedef struct {
    te_node *q, *k, *v, *documents, *slopes, *mask;
    int64_t heads, key_heads, queries, keys;
    bool is_grouped; // the scores are [.., key heads, heads of each, queries, keys]
} operands;

static te_status check_operands(const operands *a) {
    if (a->q->shape.rank < 2 || a->k->shape.rank < 2 || a->v->shape.rank < 2 || dim_from_end(a->v, 2) != a->keys ||
        dim_from_end(a->q, 1) != dim_from_end(a->k, 1) ||
        (a->is_grouped && (a->key_heads == 0 || a->heads % a->key_heads)))
        return te_fail(TE_ERR_SHAPE, "q %s, k %s and v %s do not fit", TE_NODE_TEXT(a->q), TE_NODE_TEXT(a->k),
                       TE_NODE_TEXT(a->v));
    if (!te_dtype_is_float(a->q->dtype) || !te_dtype_is_float(a->k->dtype) || !te_dtype_is_float(a->v->dtype))
        return te_fail(TE_ERR_DTYPE, "q, k and v are not all floats");
    if (a->mask && te_dtype_is_integer(a->mask->dtype))
        return te_fail(TE_ERR_DTYPE, "the mask %s is neither bool nor floats", TE_NODE_TEXT(a->mask));
    if (a->documents &&
        (a->documents->shape.rank == 0 || dim_from_end(a->documents, 1) != a->keys || a->queries > a->keys))
        return te_fail(TE_ERR_SHAPE, "the documents %s are not one for each key, with no more queries than keys",
                       TE_NODE_TEXT(a->documents));
    if (a->slopes && (a->slopes->shape.rank != 1 || a->slopes->count != a->heads))
        return te_fail(TE_ERR_SHAPE, "the slopes %s are not one for each head", TE_NODE_TEXT(a->slopes));
    if (a->mask && dim_from_end(a->mask, 3) != 1 && dim_from_end(a->mask, 3) != a->heads)
        return te_fail(TE_ERR_SHAPE, "the mask %s does not fit the heads", TE_NODE_TEXT(a->mask));
    return TE_OK;
}

// A tensor that broadcasts against [.., heads, queries, keys], made to do so against the scores.
static te_node *per_head(const operands *a, te_node *x) { return a->is_grouped ? split_heads(x, 3, a->key_heads) : x; }

// How far each key lies ahead of each query.
static te_node *lead(const operands *a, const te_node *scores) {
    te_dtype type = a->queries + a->keys <= INT32_MAX ? TE_I32 : TE_I64;
    te_node *query = te_node_cast(te_node_positions(scores, scores->shape.rank - 2), type);
    te_node *key = te_node_cast(te_node_positions(scores, scores->shape.rank - 1), type);
    return te_node_sub(key, te_node_with_int(TE_OP_ADD, query, a->keys - a->queries));
}

static te_node *same_document(const operands *a) {
    te_node *documents = a->documents;
    if (documents->shape.rank > 1 && a->q->shape.rank > 2) documents = te_node_unsqueeze(documents, -2);
    te_node *of_query = te_node_unsqueeze(te_node_slice(documents, -1, a->keys - a->queries, a->keys, 1), -1);
    return per_head(a, te_node_binary(TE_OP_EQ, of_query, te_node_unsqueeze(documents, -2)));
}

static te_node *only_where(te_node *seen, te_node *scores) {
    return te_node_where(seen, scores, te_node_real(scores, -INFINITY));
}

static te_node *masked(const operands *a, te_node *scores, bool is_causal) {
    if (scores && a->slopes) {
        te_node *slopes = te_node_reshape(a->slopes, a->q->shape.rank > 2 ? TE_SHAPE(a->heads, 1, 1) : TE_SCALAR);
        te_node *distance = te_node_cast(te_node_unary(TE_OP_ABS, lead(a, scores)), scores->dtype);
        scores = te_node_sub(scores, te_node_mul(te_node_cast(per_head(a, slopes), scores->dtype), distance));
    }
    if (scores && a->mask && a->mask->dtype == TE_BOOL)
        scores = only_where(per_head(a, a->mask), scores);
    else if (scores && a->mask)
        scores = te_node_add(scores, te_node_cast(per_head(a, a->mask), scores->dtype));
    if (scores && a->documents) scores = only_where(same_document(a), scores);
    return scores && is_causal ? only_where(te_node_with_int(TE_OP_LE, lead(a, scores), 0), scores) : scores;
}

static double scale_of(const te_attention_options *options, int64_t width) {
    volatile double scale = options->scale;
    volatile int64_t terms = width > 1 ? width : 1;
    te_float_state saved = te_float_state_enter();
    if (scale == 0) scale = 1 / sqrt((double)terms);
    te_float_state_leave(saved);
    return scale;
}

static te_node *attend(const operands *a, const te_attention_options *options) {
    te_dtype type = te_dtype_promoted(te_dtype_promoted(a->q->dtype, a->k->dtype), a->v->dtype);
    te_node *q = te_node_cast(per_head(a, a->q), type);
    te_node *k = te_node_cast(per_head(a, a->k), type);
    te_node *v = te_node_cast(per_head(a, a->v), type);
    double scale = scale_of(options, dim_from_end(a->q, 1));
    te_node *scores = te_node_with_real(TE_OP_MUL, te_node_wide_matmul(q, te_node_transpose(k)), scale);
    if (!(scores = masked(a, scores, options->causal))) return nullptr;
    te_node *weights = te_node_cast(te_node_softmax(scores, te_bit(scores->shape.rank - 1)), type);
    te_node *result = te_node_matmul(weights, v);
    if (!result || !a->is_grouped) return result;
    te_shape shape = result->shape;
    int axis = --shape.rank - 3;
    shape.dim[axis] = a->heads;
    for (axis++; axis < shape.rank; axis++) shape.dim[axis] = shape.dim[axis + 1];
    return te_node_reshape(result, shape);
}

te_tensor *te_attention(te_tensor *q, te_tensor *k, te_tensor *v, const te_attention_options *options) {
    static const te_attention_options defaults;
    if (!options) options = &defaults;
    te_call call = te_call_on(__func__, q);
    operands a = {.q = call.x};
    te_tensor *const given[] = {k, v, options->documents, options->alibi_slopes, options->mask};
    te_node **const taken[] = {&a.k, &a.v, &a.documents, &a.slopes, &a.mask};
    bool ok = a.q != nullptr;
    for (size_t i = 0; i < TE_COUNT_OF(given); i++)
        if (i < 2 || given[i]) ok &= (*taken[i] = te_call_use(&call, given[i])) != nullptr;
    if (!ok || !a.q || !a.k || !a.v) return te_call_end(&call, nullptr);
    a.heads = dim_from_end(a.q, 3);
    a.key_heads = dim_from_end(a.k, 3);
    a.queries = dim_from_end(a.q, 2);
    a.keys = dim_from_end(a.k, 2);
    a.is_grouped = a.heads != a.key_heads && a.key_heads != 1;
    return te_call_end(&call, check_operands(&a) == TE_OK ? attend(&a, options) : nullptr);
}
