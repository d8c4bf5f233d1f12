// What the gradients of contractions share with those of convolutions.
#ifndef TE_GRAD_CONTRACT_H
#define TE_GRAD_CONTRACT_H

#include "grad/backward.h"

// Labels serve as names. Those from here on are of no axis in the DOT.
enum { TE_FIRST_SPARE_NAME = 2 * TE_MAX_RANK };

// The axis of that name, if its size is not 1; else -1.
static inline int te_long_axis(const te_named *x, int name) {
    for (int axis = 0; x->node && axis < x->node->shape.rank; axis++)
        if (x->name[axis] == name && x->node->shape.dim[axis] != 1) return axis;
    return -1;
}

// The gradient of an operand is made in the order of the memory that the operand is a view of.
typedef struct {
    te_node *source;
    te_view view;
    int8_t name[TE_MAX_RANK];
} te_target;

// Adds the contraction of `left` and `right` to the gradient of the target. `left` is the operand that `form` speaks
// of, and `third` the further input that it needs.
void te_add_product(te_backward *pass, const te_target *t, te_named left, te_named right, te_dot_form form,
                    te_node *third);

// As te_add_product for a plain one, but it sums the taps itself where the target is a view of windows.
void te_add_convolution(te_backward *pass, te_target t, te_named gradient, te_named other);

#endif
