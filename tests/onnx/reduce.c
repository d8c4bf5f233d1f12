// Reductions, scans, sorting and contractions.
#include "onnx/node.h"

static te_axes reduced_axes(const node *n) {
    integers list = n->in[1] ? integers_of(n->in[1]) : list_attribute(n, "axes");
    te_axes axes = axes_from(list, integer_attribute(n, "keepdims", 1));
    if (axes.count == 0 && !integer_attribute(n, "noop_with_empty_axes", 0)) axes.count = -1;
    return axes;
}

EXPRESSION(ReduceL1, te_sum(te_abs(a), reduced_axes(n)))
EXPRESSION(ReduceL2, te_sqrt(te_sum(te_square(a), reduced_axes(n))))
EXPRESSION(ReduceLogSum, te_log(te_sum(a, reduced_axes(n))))
EXPRESSION(ReduceLogSumExp, te_logsumexp(a, reduced_axes(n)))
EXPRESSION(ReduceMax, te_max(a, reduced_axes(n)))
EXPRESSION(ReduceMean, te_mean(a, reduced_axes(n)))
EXPRESSION(ReduceMin, te_min(a, reduced_axes(n)))
EXPRESSION(ReduceProd, te_prod(a, reduced_axes(n)))
EXPRESSION(ReduceSum, te_sum(a, reduced_axes(n)))
EXPRESSION(ReduceSumSquare, te_sum(te_square(a), reduced_axes(n)))
EXPRESSION(GlobalAveragePool, te_mean(a, axes_onward(a, 2)))
EXPRESSION(GlobalMaxPool, te_max(a, axes_onward(a, 2)))
EXPRESSION(Softmax, te_softmax(a, axis_attribute(n, -1)))
EXPRESSION(LogSoftmax, te_log_softmax(a, axis_attribute(n, -1)))
EXPRESSION(MatMul, te_matmul(a, b))
EXPRESSION(Einsum, te_einsum(text_attribute(n, "equation", ""), (size_t)n->input_count, n->in))

static te_tensor *position(const node *n, te_tensor *(*find)(te_tensor *, int)) {
    int axis = axis_attribute(n, 0);
    te_tensor *x = n->in[0];
    te_tensor *found = integer_attribute(n, "select_last_index", 0)
                           ? te_sub(te_dim(x, axis) - 1, find(te_flip(x, axis), axis))
                           : find(x, axis);
    return integer_attribute(n, "keepdims", 1) ? te_unsqueeze(found, axis) : found;
}

EXPRESSION(ArgMax, position(n, te_argmax))
EXPRESSION(ArgMin, position(n, te_argmin))

OPERATOR(Hardmax) {
    int axis = axis_attribute(n, -1);
    return te_cast(te_eq(te_unsqueeze(te_argmax(n->in[0], axis), axis), positions_along(n->in[0], axis)), TE_F32);
}

OPERATOR(CumSum) {
    int axis = (int)te_item(n->in[1]);
    bool reverse = integer_attribute(n, "reverse", 0);
    te_tensor *x = reverse ? te_flip(n->in[0], axis) : n->in[0];
    if (integer_attribute(n, "exclusive", 0)) x = te_pad(te_slice(x, axis, 0, -1), axis, 1, 0, 0);
    return reverse ? te_flip(te_cumsum(x, axis), axis) : te_cumsum(x, axis);
}

OPERATOR(TopK) {
    int axis = axis_attribute(n, -1);
    int64_t k = (int64_t)te_item(n->in[1]);
    if (integer_attribute(n, "largest", 1)) return te_topk(n->in[0], k, axis, &n->out[1]);
    n->out[1] = te_slice(te_argsort(n->in[0], axis), axis, 0, k);
    return te_slice(te_sort(n->in[0], axis), axis, 0, k);
}

OPERATOR(Gemm) {
    te_tensor *a = integer_attribute(n, "transA", 0) ? te_transpose(n->in[0]) : n->in[0];
    te_tensor *b = integer_attribute(n, "transB", 0) ? te_transpose(n->in[1]) : n->in[1];
    te_tensor *product = te_mul(real_attribute(n, "alpha", 1), te_matmul(a, b));
    return n->in[2] ? te_add(product, te_mul(real_attribute(n, "beta", 1), n->in[2])) : product;
}

// By expansion along the first row.
static te_tensor *determinant(te_tensor *x) {
    int64_t size = te_dim(x, -1);
    te_tensor *row = pick(x, -2, 0), *rest = te_slice(x, -2, 1, size), *sum = nullptr;
    if (size == 1) return pick(row, -1, 0);
    for (int64_t j = 0; j < size; j++) {
        te_tensor *others = te_concat(TENSORS(te_slice(rest, -1, 0, j), te_slice(rest, -1, j + 1, size)), -1);
        te_tensor *term = te_mul(pick(row, -1, j), determinant(others));
        sum = !sum ? term : j % 2 ? te_sub(sum, term) : te_add(sum, term);
    }
    return sum;
}

EXPRESSION(Det, determinant(a))

// Counts the occurrences of `count` n-grams of one length, which `pool` lists, with `skip` elements between theirs.
static te_tensor *count_grams(te_tensor *x, const int64_t *pool, int64_t count, int64_t length, int64_t skip) {
    int64_t span = (length - 1) * (skip + 1) + 1;
    te_tensor *grams = te_from_host(ctx, TE_I64, TE_SHAPE(count, length), pool);
    te_tensor *padded = te_pad(x, -1, 0, span - 1, -1);
    te_tensor *windows = te_slice_by(te_window(padded, -1, span, 1), -1, 0, span, skip + 1);
    return te_sum(te_all(te_eq(te_unsqueeze(windows, -2), grams), TE_AXES(-1)), TE_AXES(-2));
}

OPERATOR(TfIdfVectorizer) {
    integers pool = list_attribute(n, "pool_int64s"), starts = list_attribute(n, "ngram_counts");
    integers slots = list_attribute(n, "ngram_indexes");
    te_shape shape = te_shape_of(n->in[0]);
    shape.dim[shape.rank - 1] = slots.count;
    te_tensor *counts = te_zeros(ctx, TE_F32, shape);
    for (int length = 1, first = 0; length <= integer_attribute(n, "max_gram_length", 0); length++) {
        int64_t start = starts.items[length - 1], count = (item_or(starts, length, pool.count) - start) / length;
        te_tensor *index = te_from_host(ctx, TE_I64, TE_SHAPE(count), slots.items + first);
        first += (int)count;
        if (length < integer_attribute(n, "min_gram_length", 0)) continue;
        for (int64_t skip = 0; skip <= (length > 1 ? integer_attribute(n, "max_skip_count", 0) : 0); skip++)
            counts = te_index_add(counts, index, count_grams(n->in[0], pool.items + start, count, length, skip), -1);
    }
    return counts;
}
