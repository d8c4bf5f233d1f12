// Optimizers. A step is a record of assignments, so it joins the record or compiled plan around it, and all its
// parameters are updated by one launch.
//
//     te_optimizer *adamw = te_optimizer_new(te_optimizer_defaults(TE_ADAMW), count, weights);
//     te_record(ctx);
//     te_minimize(adamw, model_loss(weights, batch), rate);
//     te_commit(ctx);
#ifndef TENSOREXPR_OPTIM_H
#define TENSOREXPR_OPTIM_H

#include <tensorexpr/types.h>

typedef struct te_optimizer te_optimizer;

// Each follows its namesake in PyTorch. TE_DECAYED_ADAGRAD, which has none, keeps a running mean of squared gradients
// where AdaGrad keeps their sum.
typedef enum {
    TE_SGD,
    TE_NESTEROV,
    TE_ADAGRAD,
    TE_DECAYED_ADAGRAD,
    TE_ADADELTA,
    TE_RMSPROP,
    TE_CENTRED_RMSPROP,
    TE_ADAM,
    TE_ADAMW,
    TE_ADAMAX
} te_method;

typedef struct {
    te_method method;
    double momentum; // of SGD, Nesterov and RMSProp; beta 1 of the Adam family
    double decay;    // of the running squares: AdaDelta's rho, RMSProp's alpha, beta 2 of the Adam family
    double epsilon;
    double weight_decay; // TE_ADAMW shrinks the weights by it; the others add it, times the weight, to the gradient
    double max_norm;     // unless 0, gradients are clipped to this global norm

    // For f16, whose small gradients vanish. Unless it is 0, te_minimize multiplies the loss by a scale that starts
    // here. A step whose gradients are not finite is then skipped and halves the scale, and `scale_interval` good steps
    // in a row double it.
    double loss_scale;
    int64_t scale_interval;

    // For Adam and AdamW: each moment is int8 codes and a scale for each row, which takes a quarter of the memory. Each
    // parameter then has launches of its own.
    int int8_moments;
} te_optimizer_options;

// The usual settings of a method, with no clipping and no loss scale.
TE_API te_optimizer_options te_optimizer_defaults(te_method method);

// Keeps the parameters, which are distinct float tensors of one context. Its state is f32, or f64 for f64. For an f16
// or bf16 parameter it takes an f32 master copy now; steps update that, and round it into the parameter.
// Returns NULL on failure. A record in which it is called cannot be compiled.
TE_API te_optimizer *te_optimizer_new(te_optimizer_options options, size_t count, te_tensor *const parameters[]);

// Call it before te_close. NULL is allowed.
TE_API void te_optimizer_free(te_optimizer *optimizer);

// Takes one step down `gradients`, one for each parameter. The learning rate is a number or, to change in a compiled
// plan, a tensor of one element. A step that fails changes nothing, and fails the record around it.
TE_API te_status te_optimizer_step(te_optimizer *optimizer, te_tensor *const gradients[], te_arg rate);

// te_grad of `loss`, then te_optimizer_step.
TE_API te_status te_minimize(te_optimizer *optimizer, te_tensor *loss, te_arg rate);

// The tensors that hold the optimizer's whole state, to save or to assign: the i64 count of steps, the loss scale, the
// good steps since that changed, then each parameter's master copy and moments. NULL past the last.
TE_API te_tensor *te_optimizer_state(const te_optimizer *optimizer, size_t index);

// Replaces each of `gradients` by a multiple, so that their joint L2 norm is at most `max_norm`, and returns the norm
// that they had. On failure they all become error tensors.
TE_API te_tensor *te_clip_by_global_norm(size_t count, te_tensor *gradients[], double max_norm);

#ifndef __cplusplus
#define te_optimizer_step(optimizer, gradients, rate) te_optimizer_step(optimizer, gradients, TE_ARG(rate))
#define te_minimize(optimizer, loss, rate) te_minimize(optimizer, loss, TE_ARG(rate))
#endif

#endif
