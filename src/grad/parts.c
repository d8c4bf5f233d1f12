// The gradient of a tensor that is read part by part, as a sequence is by an unrolled loop.
//
// A part's gradient is laid among zeros, which fuses but costs the whole tensor's size. So once a tensor has had a few
// small parts, further ones are added in place: by strides, by rows, or failing those element by element.
#include "base/integer.h"
#include "grad/backward.h"
#include "kernel/kernel.h"

// A part is small up to a share of the whole, which is less for the slower way of adding it.
enum { MOST_PADDED_PARTS = 8, SMALL_SHARE = 8, SHARE_FOR_ELEMENTS = 64 };

// The trace under the reshapes, and perhaps the views, that lead to `x`.
static te_trace *trace_under(const te_backward *pass, const te_node *x, bool passes_views) {
    te_trace *trace = te_trace_of(pass, x);
    while ((trace->node->kind == TE_NODE_RESHAPE || (passes_views && trace->node->kind == TE_NODE_VIEW)) &&
           te_can_pass(pass, trace->node))
        trace = te_trace_of(pass, trace->node->in[0]);
    return trace;
}

static bool is_small(const te_node *part, const te_node *whole, int share) {
    return part && part->count <= whole->count / share;
}

static bool is_one_of_many(te_trace *whole, int64_t few) { return ++whole->small_parts > few; }

// The CPU adds the fields of short rows in registers, where each addition in place would be a pass over all the rows.
static int64_t most_padded_views(const te_node *source, const te_view *view) {
    int last = source->shape.rank - 1;
    if (!source->graph->is_host || last < 1 || view->shape.rank != last + 1 || view->shape.dim[last] != 1)
        return MOST_PADDED_PARTS;
    int64_t width = source->shape.dim[last];
    return width <= TE_MOST_FIELDS ? te_max64(2 * width, MOST_PADDED_PARTS) : MOST_PADDED_PARTS;
}

// The sum to add the next part to. It takes over the gradient so far, and so needs no buffer besides.
static te_node *sum_of_parts(te_trace *whole) {
    if (whole->parts) return whole->parts;
    te_node *sum = whole->gradient ? whole->gradient : te_node_zeros_like(whole->node);
    whole->gradient = whole->scores = nullptr;
    return te_node_as_real(sum);
}

static void set_parts(te_backward *pass, te_trace *whole, te_node *sum) {
    whole->parts = te_node_reshape(sum, whole->node->shape);
    pass->has_failed |= !whole->parts;
}

// The update passes a second gradient to all of the old value, so the part that is read back must pass none.
static void add_by_strides(te_backward *pass, te_trace *whole, const te_place *place, te_node *part) {
    te_node *sum = sum_of_parts(whole);
    te_node *added = te_node_add(te_node_copy(te_node_at(sum, place), TE_COPY_DETACHED), te_node_as_real(part));
    set_parts(pass, whole, te_node_update(sum, place, added, TE_UPDATE_PART));
}

static void add_by_rows(te_backward *pass, te_trace *whole, const te_node *take, te_node *part) {
    te_node *sum = te_node_reshape(sum_of_parts(whole), take->in[0]->shape);
    set_parts(pass, whole, te_node_scatter(TE_OP_ADD, sum, take->in[1], part, take->axis));
}

static void add_by_elements(te_backward *pass, te_trace *whole, te_node *positions, te_node *part) {
    te_node *sum = te_node_reshape(sum_of_parts(whole), TE_SHAPE(-1));
    positions = te_node_reshape(positions, TE_SHAPE(-1));
    set_parts(pass, whole, te_node_scatter(TE_OP_ADD, sum, positions, te_node_reshape(part, TE_SHAPE(-1)), 0));
}

// Where each element of `source` lies in the whole.
static te_node *positions_in(const te_backward *pass, const te_node *source, te_trace *whole) {
    if (!whole->positions) whole->positions = te_node_new(source->graph, TE_NODE_ARANGE, TE_I64, &whole->node->shape);
    return whole->positions ? te_view_apply(te_trace_of(pass, source)->node, whole->node, whole->positions) : nullptr;
}

// Returns false if laying the part among zeros is cheaper.
static bool add_view_in_place(te_backward *pass, te_trace *whole, const te_node *source, te_view view, te_node *part) {
    te_place place;
    bool has_strides = te_place_of_view(te_trace_of(pass, source)->node, whole->node, &place);
    if (!(part = te_straighten_view(&view, part))) return false;
    if (has_strides) place = te_place_viewed(&place, &view);
    if (has_strides && te_place_nests(&place)) {
        add_by_strides(pass, whole, &place, part);
        return true;
    }
    if (!is_small(part, whole->node, SHARE_FOR_ELEMENTS)) return false;
    te_node *positions = positions_in(pass, source, whole);
    add_by_elements(pass, whole, positions ? te_node_view(positions, &view) : nullptr, part);
    return true;
}

void te_add_view_gradient(te_backward *pass, te_node *source, te_view view, te_node *gradient) {
    te_trace *whole = trace_under(pass, source, true);
    bool is_due =
        is_small(gradient, whole->node, SMALL_SHARE) && is_one_of_many(whole, most_padded_views(source, &view));
    if (!is_due || !add_view_in_place(pass, whole, source, view, gradient))
        te_add_gradient(pass, source, te_view_gradient(source, view, gradient), nullptr);
}

static bool broadcasts_its_source(const te_node *take) {
    te_shape shape = take->shape;
    shape.dim[take->axis] = take->in[0]->shape.dim[take->axis];
    return !te_shape_equal(&shape, &take->in[0]->shape);
}

// An index out of range takes 0. Counting from 1 tells that apart, so that it stays out of range.
static te_node *taken_positions(const te_backward *pass, const te_node *take, te_trace *whole) {
    te_node *from_one = te_node_with_int(TE_OP_ADD, positions_in(pass, take->in[0], whole), 1);
    te_node *taken = te_node_take_along(from_one, take->in[1], take->axis);
    return te_node_where(te_node_with_int(TE_OP_EQ, taken, 0), te_node_int(take, whole->node->count),
                         te_node_with_int(TE_OP_SUB, taken, 1));
}

void te_add_take_gradient(te_backward *pass, te_node *take, te_node *gradient) {
    te_trace *whole = trace_under(pass, take->in[0], true);
    bool takes_rows = whole == trace_under(pass, take->in[0], false) && !broadcasts_its_source(take);
    if (!is_small(gradient, take->in[0], takes_rows ? SMALL_SHARE : SHARE_FOR_ELEMENTS) ||
        !is_one_of_many(whole, MOST_PADDED_PARTS))
        te_add_gradient(pass, take->in[0], te_movement_gradient(take, 0, gradient), nullptr);
    else if (takes_rows)
        add_by_rows(pass, whole, take, gradient);
    else
        add_by_elements(pass, whole, taken_positions(pass, take, whole), gradient);
}
