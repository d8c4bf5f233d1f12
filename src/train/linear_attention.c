// Linear attention in chunks. Within a chunk it is a masked product of scores; across chunks it is a running sum of one
// d x e state each. A chunk is at least min(d, e) long, so the states take no more room than an operand does.
#include "train/layer.h"

enum { SHORTEST_CHUNK = 64, NO_DOCUMENT = -1 };

// Each is [.., chunks, positions, features]. `document` numbers the documents, with one feature; NULL is all one.
typedef struct {
    te_tensor *q, *k, *v, *document;
} sequence;

static int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

static te_tensor *chunked(te_tensor *x, int64_t chunk, bool backward) {
    if (!x) return nullptr;
    te_shape shape = te_shape_of(x);
    if (shape.rank < 0) return x;
    int64_t length = te_dim(x, -2), spare = (chunk - length % chunk) % chunk;
    shape.dim[shape.rank] = shape.dim[shape.rank - 1];
    shape.dim[shape.rank - 1] = chunk;
    shape.dim[shape.rank++ - 2] = (length + spare) / chunk;
    if (backward) x = te_flip(x, -2);
    return te_reshape(spare ? te_pad(x, -2, 0, spare, 0) : x, shape);
}

static te_tensor *joined(te_tensor *y, int64_t length, bool backward) {
    te_shape shape = te_shape_of(y);
    if (shape.rank < 0) return y;
    shape.dim[shape.rank - 3] *= shape.dim[shape.rank - 2];
    shape.dim[shape.rank - 2] = shape.dim[shape.rank - 1];
    shape.rank--;
    y = te_slice(te_reshape(y, shape), -2, 0, length);
    return backward ? te_flip(y, -2) : y;
}

// What `x` was `distance` chunks earlier.
static te_tensor *earlier(te_tensor *x, int64_t distance, int filler) {
    return te_pad(te_slice(x, -3, 0, -distance), -3, distance, 0, filler);
}

static te_tensor *where_same(te_tensor *document, te_tensor *other, te_tensor *x) {
    return te_where(te_eq(document, other), x, 0);
}

static te_tensor *within_chunks(const sequence *s) {
    te_tensor *scores = te_tril(te_matmul(s->q, te_transpose(s->k)), 0);
    return te_matmul(s->document ? where_same(s->document, te_transpose(s->document), scores) : scores, s->v);
}

// Sums that restart are taken by doubling. A difference of two running sums would let one document round another.
static te_tensor *across_chunks(const sequence *s) {
    if (!s->document) return te_matmul(s->q, earlier(te_cumsum(te_matmul(te_transpose(s->k), s->v), -3), 1, 0));
    te_tensor *last = te_slice(s->document, -2, -1, INT64_MAX);
    te_tensor *states = te_matmul(te_transpose(where_same(s->document, last, s->k)), s->v);
    for (int64_t distance = 1; distance < te_dim(s->q, -3) - 1; distance *= 2)
        states = te_add(states, where_same(last, earlier(last, distance, NO_DOCUMENT), earlier(states, distance, 0)));
    return where_same(s->document, earlier(last, 1, NO_DOCUMENT), te_matmul(s->q, earlier(states, 1, 0)));
}

static bool is_matrix(const te_tensor *t, int64_t rows, int64_t columns) {
    return te_rank_of(t) >= 2 && te_rank_of(t) < TE_MAX_RANK && te_dim(t, -2) == rows && te_dim(t, -1) == columns;
}

static te_tensor *attend(te_tensor *q, te_tensor *k, te_tensor *v, te_tensor *state, te_tensor *starts, bool backward) {
    int64_t length = te_dim(q, -2), d = te_dim(q, -1), e = te_dim(v, -1);
    if (!is_matrix(q, length, d) || !is_matrix(k, length, d) || !is_matrix(v, length, e))
        return te_refuse(q, TE_ERR_SHAPE, "q %s, k %s and v %s are not [.., T, d], [.., T, d] and [.., T, e]",
                         TE_SIZES(q), TE_SIZES(k), TE_SIZES(v));
    if (state && !is_matrix(state, e, d))
        return te_refuse(q, TE_ERR_SHAPE, "the state %s is not [.., %lld, %lld]", TE_SIZES(state), (long long)e,
                         (long long)d);
    if (starts && (te_dim(starts, -1) != length || te_rank_of(starts) > TE_MAX_RANK - 2))
        return te_refuse(q, TE_ERR_SHAPE, "the starts %s are not [.., %lld]", TE_SIZES(starts), (long long)length);

    int64_t chunk = smaller(d, e) > SHORTEST_CHUNK ? smaller(d, e) : SHORTEST_CHUNK;
    if (length > 0) chunk = smaller(chunk, length);
    te_tensor *document = starts ? te_unsqueeze(te_cumsum(te_as(starts, TE_BOOL), -1), -1) : nullptr;
    sequence s = {chunked(te_wide(q), chunk, backward), chunked(te_wide(k), chunk, backward),
                  chunked(te_wide(v), chunk, backward), chunked(document, chunk, backward)};
    te_tensor *y = within_chunks(&s);
    if (length > chunk) y = te_add(y, across_chunks(&s));
    y = joined(y, length, backward);
    return te_like(state ? te_add(y, te_matmul(te_wide(q), te_transpose(state))) : y, q);
}

te_tensor *te_linear_attention(te_tensor *q, te_tensor *k, te_tensor *v, te_tensor *state, te_tensor *starts) {
    te_layer layer = TE_LAYER(3, q, k, v, state, starts);
    return te_layer_end(&layer, layer.error ? nullptr : attend(q, k, v, state, starts, false));
}

te_tensor *te_linear_attention_suffix(te_tensor *q, te_tensor *k, te_tensor *v, te_tensor *state, te_tensor *starts) {
    te_layer layer = TE_LAYER(3, q, k, v, state, starts);
    return te_layer_end(&layer, layer.error ? nullptr : attend(q, k, v, state, starts, true));
}
