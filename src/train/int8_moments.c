// It is the root of the second moment that is stored. That spans the same range as the first, where the moment itself
// would span the square of it.
#include "train/int8_moments.h"

enum { MEAN_CODES, MEAN_SCALES, ROOT_CODES, ROOT_SCALES };

static te_shape as_rows(const te_tensor *parameter) {
    te_shape shape = te_shape_of(parameter), rows = TE_SHAPE(shape.rank > 1 ? shape.dim[0] : 1, 1);
    for (int axis = shape.rank > 1; axis < shape.rank; axis++) rows.dim[1] *= shape.dim[axis];
    return rows;
}

void te_int8_moments_start(const te_tensor *parameter, te_tensor *state[TE_INT8_STATE]) {
    te_shape shape = as_rows(parameter);
    for (int i = 0; i < TE_INT8_STATE; i += 2) {
        state[i] = te_zeros(te_context_of(parameter), TE_I8, shape);
        state[i + 1] = te_zeros(te_context_of(parameter), TE_F32, TE_SHAPE(shape.dim[0], 1));
    }
}

static te_tensor *decoded(te_tensor *codes, te_tensor *scales, const te_tensor *parameter) {
    return te_reshape(te_like(te_mul(codes, scales), parameter), te_shape_of(parameter));
}

// A root that was rounded to 0 beside a mean that was not would make the step explode, so it is at least one code.
void te_int8_moments_decode(te_tensor *const state[TE_INT8_STATE], const te_tensor *parameter, te_tensor *moments[2]) {
    moments[0] = decoded(state[MEAN_CODES], state[MEAN_SCALES], parameter);
    moments[1] = te_square(decoded(te_maximum(state[ROOT_CODES], 1), state[ROOT_SCALES], parameter));
}

static void encode(te_tensor *x, te_tensor **codes, te_tensor **scales) {
    te_quantized q = te_quantize(te_reshape(x, as_rows(x)), TE_INT8, TE_PER_ROW);
    *codes = q.codes;
    *scales = q.scales ? q.scales : q.codes;
}

void te_int8_moments_encode(te_tensor *const moments[2], te_tensor *state[TE_INT8_STATE]) {
    encode(moments[0], &state[MEAN_CODES], &state[MEAN_SCALES]);
    encode(te_sqrt(moments[1]), &state[ROOT_CODES], &state[ROOT_SCALES]);
}
