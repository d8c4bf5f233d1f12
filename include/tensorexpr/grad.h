// Gradients. They are lazy expressions like any others, so they fuse, and have gradients of their own.
#ifndef TENSOREXPR_GRAD_H
#define TENSOREXPR_GRAD_H

#include <tensorexpr/types.h>

// Sets grads[i] to the gradient of `loss`, a float tensor of one element, with respect to the current value of the
// float tensor wrt[i], in its shape and type. That of a view is the same view of its base's gradient. On failure every
// grads[i] is an error tensor.
//
// It sees all that was built in scopes still open, evaluated or not. Assignments store no history, and a tensor that
// was forced or committed and outlives its scope is a plain value. A wrt[i] that `loss` never read is an error; one
// that it read only through te_detach, comparisons or integers has a gradient of 0. Zeros and ties follow PyTorch.
TE_API te_status te_grad(te_tensor *loss, size_t count, te_tensor *const wrt[], te_tensor *grads[]);

// The value of `result`. A gradient that passes through it computes all between `starts` and `result` again when it
// gets there, so that of the forward pass only the starts stay in memory until then.
TE_API te_tensor *te_recompute(te_tensor *result, size_t count, te_tensor *const starts[]);

// The value of `x`, through which no gradient passes.
TE_API te_tensor *te_detach(te_tensor *x);

#endif
