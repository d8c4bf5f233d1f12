// The gradient of a sum, maximum or minimum over windows that overlap.
//
// By the general rules each tap of each window would get a gradient, and those would be stored and added up. Here each
// element gathers its own from the windows that hold it.
#include "base/integer.h"
#include "grad/backward.h"

enum { MOST_TERMS = 16 };

// Along one axis of the source, tap t of window w lies at start + w * stride + t * spacing. An axis without windows has
// one tap.
typedef struct {
    int64_t start, windows, stride, taps, spacing;
} slide;

typedef struct {
    te_node *source;
    slide along[TE_MAX_RANK];
    te_node *share;   // what each window gives to an element, in the shape of the windows
    te_node *extreme; // what that element must equal, in the same shape; NULL for a sum
} pool;

// --- Recognizing ---

// The axes that are kept must come in the order of the source's.
static bool read_view(const te_node *reduce, const te_node *viewed, pool *out) {
    te_view view = te_view_of(viewed);
    out->source = viewed->in[0];
    for (int axis = 0; axis < out->source->shape.rank; axis++) out->along[axis] = (slide){view.start[axis], 1, 1, 1, 1};
    for (int axis = 0, last_kept = -1; axis < view.shape.rank; axis++) {
        int source = view.source[axis];
        if (view.shape.dim[axis] == 1) continue;
        if (source == TE_NO_AXIS || view.step[axis] <= 0) return false;
        slide *own = &out->along[source];
        if (te_label(reduce->label[0], axis) >= TE_MAX_RANK) {
            if (own->taps > 1) return false;
            own->taps = view.shape.dim[axis];
            own->spacing = view.step[axis];
        } else {
            if (source <= last_kept) return false;
            last_kept = source;
            own->windows = view.shape.dim[axis];
            own->stride = view.step[axis];
        }
    }
    return true;
}

// The padding would only be cut off the gradient again.
static void look_under_padding(const te_backward *pass, pool *self) {
    for (te_node *pad = self->source; pad->kind == TE_NODE_PAD; pad = self->source) {
        if (!te_can_pass(pass, pad) || te_needs_gradient(pass, pad->in[1]) || pad->in[0]->count == 0) return;
        self->along[pad->axis].start -= pad->params[0];
        self->source = pad->in[0];
    }
}

static int64_t reach_of(slide along) { return (along.taps - 1) * along.spacing; }

// The elements fall into runs of `stride`. Those of run q can lie in the windows from q + first to q + last.
static int64_t first_offset(slide along) { return -te_divide_down(along.start + reach_of(along), along.stride); }
static int64_t last_offset(slide along) { return te_divide_down(along.stride - 1 - along.start, along.stride); }
static int64_t offsets_of(slide along) { return last_offset(along) - first_offset(along) + 1; }

static int64_t runs_of(const pool *self, int axis) {
    return te_divide_up(self->source->shape.dim[axis], self->along[axis].stride);
}

static bool is_strided(const pool *self) {
    for (int axis = 0; axis < self->source->shape.rank; axis++)
        if (self->along[axis].stride > 1) return true;
    return false;
}

// Gathering costs by the size of the source, so there must be a window for at least every other run.
static bool is_worth_gathering(const pool *self) {
    bool overlaps = false, has_gaps = false;
    int rank = self->source->shape.rank;
    int64_t terms = 1;
    for (int axis = 0; axis < self->source->shape.rank; axis++) {
        slide along = self->along[axis];
        if (runs_of(self, axis) > 2 * along.windows) return false;
        overlaps |= along.windows > 1 && reach_of(along) >= along.stride;
        has_gaps |= along.spacing > 1;
        rank += along.taps > 1 || along.stride > 1;
        terms = te_min64(terms * te_min64(offsets_of(along), MOST_TERMS + 1), MOST_TERMS + 1);
    }
    return overlaps && rank <= TE_MAX_RANK && (!is_strided(self) || (terms <= MOST_TERMS && !has_gaps));
}

static bool find_pool(const te_backward *pass, const te_node *reduce, pool *out) {
    const te_node *viewed = reduce->in[0];
    bool is_widened = viewed->kind == TE_NODE_MAP && viewed->op == TE_OP_CAST &&
                      viewed->dtype == te_dtype_widened(viewed->in[0]->dtype) && te_can_pass(pass, viewed);
    if (is_widened) viewed = viewed->in[0];
    if (reduce->op == TE_OP_MUL || viewed->kind != TE_NODE_VIEW || viewed->count == 0) return false;
    if (!te_can_pass(pass, viewed) || !te_needs_gradient(pass, viewed) || !read_view(reduce, viewed, out)) return false;
    look_under_padding(pass, out);
    return is_worth_gathering(out);
}

// --- Gathering ---

// The `size` elements of `x` from `start` on along an axis, with zeros for those that it lacks.
static te_node *excerpt(te_node *x, int axis, int64_t start, int64_t size) {
    if (!x) return nullptr;
    int64_t length = x->shape.dim[axis];
    if (start == 0 && size == length) return x;
    int64_t from = te_min64(te_max64(start, 0), length), to = te_max64(te_min64(start + size, length), from);
    if (to - from < length) x = te_node_slice(x, axis, from, to, 1);
    int64_t before = from == to ? 0 : from - start;
    return to - from == size ? x : te_node_pad(x, axis, before, size - (to - from) - before, te_node_int(x, 0));
}

// A value of each window, from the first offset of the first run to the last of the last.
static te_node *for_all_offsets(const pool *self, te_node *x) {
    for (int axis = 0; axis < self->source->shape.rank; axis++) {
        slide along = self->along[axis];
        x = excerpt(x, axis, first_offset(along), runs_of(self, axis) + offsets_of(along) - 1);
    }
    return x;
}

// What windows give to the elements of the source, with all three seen alike.
static te_node *given(const pool *self, te_node *share, te_node *extreme, te_node *elements) {
    if (!self->extreme) return share;
    te_dtype type = (te_dtype)self->share->dtype;
    return te_node_mul(share, te_node_cast(te_node_binary(TE_OP_EQ, te_node_cast(elements, type), extreme), type));
}

// With no stride the windows that hold an element are themselves a window.
static te_node *gather_windows(const pool *self) {
    te_view windows = te_view_identity(self->source);
    te_shape alone = windows.shape;
    unsigned taps = 0;
    for (int axis = 0; axis < self->source->shape.rank; axis++) {
        if (self->along[axis].taps == 1) continue;
        int last = windows.shape.rank++;
        alone.dim[alone.rank++] = 1;
        windows.shape.dim[last] = self->along[axis].taps;
        windows.source[last] = axis;
        windows.step[last] = self->along[axis].spacing;
        taps |= te_bit(last);
    }
    te_node *extreme = self->extreme ? te_node_view(self->extreme, &windows) : nullptr;
    te_node *terms = given(self, te_node_view(self->share, &windows), extreme, te_node_reshape(self->source, alone));
    return te_node_reduce(TE_OP_ADD, terms, taps, false);
}

// The source's shape with each strided axis split into its runs and the places in one. A value of the run has one
// place.
static te_shape shape_in_runs(const pool *self, bool has_places) {
    te_shape shape = {.rank = 0};
    for (int axis = 0; axis < self->source->shape.rank; axis++) {
        shape.dim[shape.rank++] = runs_of(self, axis);
        if (self->along[axis].stride > 1) shape.dim[shape.rank++] = has_places ? self->along[axis].stride : 1;
    }
    return shape;
}

// `term` where the window at `offset` from the first covers the place, along `axis` of `elements`; else 0.
static te_node *where_covered(te_node *term, const te_node *elements, int axis, slide along, int64_t offset) {
    int64_t first = along.start + (first_offset(along) + offset) * along.stride;
    te_node *place = te_node_positions(elements, axis);
    if (first > 0) term = te_node_where(te_node_with_int(TE_OP_GE, place, first), term, te_node_real(term, 0));
    if (first + along.taps >= along.stride) return term;
    return te_node_where(te_node_with_int(TE_OP_LT, place, first + along.taps), term, te_node_real(term, 0));
}

static te_node *term_at(const pool *self, te_node *elements, const int64_t offsets[]) {
    te_view shifted = te_view_identity(self->share);
    for (int axis = 0; axis < shifted.shape.rank; axis++) {
        shifted.shape.dim[axis] = runs_of(self, axis);
        shifted.start[axis] = offsets[axis];
    }
    te_shape shape = shape_in_runs(self, false);
    te_node *extreme = self->extreme ? te_node_reshape(te_node_view(self->extreme, &shifted), shape) : nullptr;
    te_node *term = given(self, te_node_reshape(te_node_view(self->share, &shifted), shape), extreme, elements);
    for (int axis = 0, own = 0; axis < shifted.shape.rank; axis++, own++)
        if (self->along[axis].stride > 1) term = where_covered(term, elements, ++own, self->along[axis], offsets[axis]);
    return term;
}

static bool next_offsets(const pool *self, int64_t offsets[]) {
    int axis = self->source->shape.rank - 1;
    for (; axis >= 0 && ++offsets[axis] == offsets_of(self->along[axis]); axis--) offsets[axis] = 0;
    return axis >= 0;
}

// With a stride there is a term for each offset, so that a kernel can unroll the places of a run.
static te_node *gather_runs(const pool *self) {
    te_node *whole_runs = self->source;
    for (int axis = 0; axis < self->source->shape.rank; axis++)
        whole_runs = excerpt(whole_runs, axis, 0, runs_of(self, axis) * self->along[axis].stride);
    te_node *elements = te_node_reshape(whole_runs, shape_in_runs(self, true));
    if (!elements) return nullptr;
    int64_t offsets[TE_MAX_RANK] = {};
    te_node *sum = term_at(self, elements, offsets);
    while (next_offsets(self, offsets)) sum = te_node_add(sum, term_at(self, elements, offsets));
    sum = te_node_reshape(te_node_broadcast(sum, &elements->shape), whole_runs->shape);
    for (int axis = 0; axis < self->source->shape.rank; axis++)
        sum = excerpt(sum, axis, 0, self->source->shape.dim[axis]);
    return sum;
}

bool te_backward_pool(te_backward *pass, const te_trace *trace) {
    te_node *reduce = te_node_to_derive(trace);
    pool self = {};
    if (!find_pool(pass, reduce, &self)) return false;
    te_shape windows = self.source->shape;
    for (int axis = 0; axis < windows.rank; axis++) windows.dim[axis] = self.along[axis].windows;
    self.share = for_all_offsets(&self, te_node_reshape(te_share_of_gradient(reduce, trace->gradient), windows));
    if (reduce->op != TE_OP_ADD) self.extreme = for_all_offsets(&self, te_node_reshape(reduce, windows));
    bool is_made = self.share && (self.extreme || reduce->op == TE_OP_ADD);
    te_add_gradient(pass, self.source,
                    !is_made            ? nullptr
                    : is_strided(&self) ? gather_runs(&self)
                                        : gather_windows(&self),
                    nullptr);
    return true;
}
