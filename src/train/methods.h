// The update rule of each te_method, for one parameter.
#ifndef TE_TRAIN_METHODS_H
#define TE_TRAIN_METHODS_H

#include "train/layer.h"

enum { TE_MOST_MOMENTS = 3 };

// What all the parameters of one step share. The tensors are scalars.
typedef struct {
    const te_optimizer_options *options;
    te_tensor *rate;
    te_tensor *unbiased_rate; // rate / (1 - momentum^steps), for the Adam family
    te_tensor *square_unbias; // 1 / (1 - decay^steps)
} te_step;

// Replaces each of the parameter's `moments` by its next value, and returns what to subtract from the weights.
typedef te_tensor *te_rule(const te_step *step, te_tensor *gradient, te_tensor *moments[]);

typedef struct {
    te_rule *rule;
    int moments;
    bool has_velocity;                             // one moment more if there is momentum
    double momentum, decay, epsilon, weight_decay; // the defaults
} te_method_row;

// NULL if `method` is none.
const te_method_row *te_method_row_of(te_method method);

#endif
