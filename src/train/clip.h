// The parts of clipping by global norm.
#ifndef TE_TRAIN_CLIP_H
#define TE_TRAIN_CLIP_H

#include "train/layer.h"

// The L2 norm of all the tensors together, of which there is at least one.
te_tensor *te_global_norm(size_t count, te_tensor *const tensors[]);

// What to multiply tensors of this `norm` by.
te_tensor *te_clip_factor(te_tensor *norm, double max_norm);

#endif
