// The gradient of a tensor that is read part by part, as a sequence is by an unrolled loop.
//
// A part's gradient is laid among zeros, which fuses but costs the whole tensor's size. So once a tensor has had a few
// small parts, further ones are added in place.
#include "grad/backward.h"

enum { MOST_PADDED_PARTS = 8, SMALL_SHARE = 8 };

// The trace under the reshapes, and perhaps the views, that lead to `x`.
static te_trace *trace_under(const te_backward *pass, const te_node *x, bool passes_views) {
    te_trace *trace = te_trace_of(pass, x);
    while ((trace->node->kind == TE_NODE_RESHAPE || (passes_views && trace->node->kind == TE_NODE_VIEW)) &&
           te_can_pass(pass, trace->node))
        trace = te_trace_of(pass, trace->node->in[0]);
    return trace;
}

static bool is_one_of_many(te_trace *whole, const te_node *part) {
    if (!part || part->count > whole->node->count / SMALL_SHARE) return false;
    return ++whole->small_parts > MOST_PADDED_PARTS && whole->gradient;
}

static void replace_gradient(te_backward *pass, te_trace *trace, te_node *gradient) {
    trace->gradient = gradient;
    trace->scores = NULL;
    pass->has_failed |= !gradient;
}

// The update passes a second gradient to all of the old value, so the part that is read back must pass none.
static te_node *added_at(te_node *whole, const te_place *place, te_node *part) {
    te_node *old = te_node_copy(te_node_at(whole, place), TE_COPY_DETACHED);
    return te_node_update(whole, place, te_node_add(old, te_node_narrowed(part, whole->dtype)), TE_UPDATE_PART);
}

void te_add_view_gradient(te_backward *pass, te_node *source, te_view view, te_node *gradient) {
    te_trace *whole = trace_under(pass, source, true);
    te_place place;
    if (is_one_of_many(whole, gradient) && te_place_of_view(te_trace_of(pass, source)->node, whole->node, &place)) {
        gradient = te_straighten_view(&view, gradient);
        place = te_place_viewed(&place, &view);
        if (gradient && te_place_nests(&place)) {
            replace_gradient(pass, whole, added_at(whole->gradient, &place, gradient));
            return;
        }
    }
    te_add_gradient(pass, source, te_view_gradient(source, view, gradient), NULL);
}

static bool broadcasts_its_source(const te_node *take) {
    te_shape shape = take->shape;
    shape.dim[take->axis] = take->in[0]->shape.dim[take->axis];
    return !te_shape_equal(&shape, &take->in[0]->shape);
}

void te_add_take_gradient(te_backward *pass, te_node *take, te_node *gradient) {
    te_trace *whole = trace_under(pass, take->in[0], false);
    if (broadcasts_its_source(take) || !is_one_of_many(whole, gradient)) {
        te_add_gradient(pass, take->in[0], te_movement_gradient(take, 0, gradient), NULL);
        return;
    }
    te_node *sum = te_node_reshape(whole->gradient, take->in[0]->shape);
    sum = te_node_scatter(TE_OP_ADD, sum, take->in[1], gradient, take->axis);
    replace_gradient(pass, whole, te_node_reshape(sum, whole->node->shape));
}
