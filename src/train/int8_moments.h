// Adam's two moments in 8 bits. Each is i8 codes [rows, columns] and f32 scales [rows, 1], where a row is all that
// shares an index along the parameter's first axis, and a vector is one row.
#ifndef TE_TRAIN_INT8_MOMENTS_H
#define TE_TRAIN_INT8_MOMENTS_H

#include "train/layer.h"

enum { TE_INT8_STATE = 4 };

// Fills in the state for moments of 0.
void te_int8_moments_start(const te_tensor *parameter, te_tensor *state[TE_INT8_STATE]);

// From the state to the moments, in the shape and type of `parameter`, and back.
void te_int8_moments_decode(te_tensor *const state[TE_INT8_STATE], const te_tensor *parameter, te_tensor *moments[2]);
void te_int8_moments_encode(te_tensor *const moments[2], te_tensor *state[TE_INT8_STATE]);

#endif
