// tensorexpr: lazy tensor expressions, fused into CPU and Vulkan kernels.
//
// Five rules hold for every function:
//  1. Laziness is invisible. A program computes what it would if every call ran at once.
//  2. Scopes own tensors. A returned tensor belongs to the innermost open scope, or else to the context.
//  3. Errors travel with the value. A failed op returns an error tensor, never NULL; ops on it hand the first error
//     on, and the call that forces it reports it.
//  4. Sizes and numbers are run-time arguments. A new number compiles nothing, and a new size only on first entering
//     one of a few classes.
//  5. A commit is all or nothing.
#ifndef TENSOREXPR_TENSOREXPR_H
#define TENSOREXPR_TENSOREXPR_H

#include <tensorexpr/attention.h>
#include <tensorexpr/context.h>
#include <tensorexpr/custom.h>
#include <tensorexpr/dlpack.h>
#include <tensorexpr/elementwise.h>
#include <tensorexpr/eval.h>
#include <tensorexpr/file.h>
#include <tensorexpr/grad.h>
#include <tensorexpr/movement.h>
#include <tensorexpr/nn.h>
#include <tensorexpr/optim.h>
#include <tensorexpr/quant.h>
#include <tensorexpr/reduce.h>
#include <tensorexpr/system.h>
#include <tensorexpr/tensor.h>
#include <tensorexpr/types.h>
#include <tensorexpr/view.h>

#endif
