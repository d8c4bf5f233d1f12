// Making and reading tensors. Host data is dense and row-major.
#ifndef TENSOREXPR_TENSOR_H
#define TENSOREXPR_TENSOR_H

#include <stdio.h>
#include <tensorexpr/types.h>

// Copies `data`.
TE_API te_tensor *te_from_host(te_context *ctx, te_dtype type, te_shape shape, const void *data);

// Borrows `data`, on the CPU only. Writes have landed in it when te_assign, te_commit or te_run returns. It must
// outlive the tensors built on it, and the caller may change it only while no unevaluated expression or later te_grad
// reads it. Equal wraps are aliases; assigning to a wrap that otherwise overlaps another is an error.
TE_API te_tensor *te_wrap(te_context *ctx, te_dtype type, te_shape shape, void *data);

// As te_wrap, but assigning to it is an error.
TE_API te_tensor *te_wrap_const(te_context *ctx, te_dtype type, te_shape shape, const void *data);

// As te_wrap, for element [i, j, ..] at data[i * strides[0] + j * strides[1] + ..]. Strides may be 0 or negative.
// For overlap it counts as all memory from its lowest element to its highest.
TE_API te_tensor *te_wrap_strided(te_context *ctx, te_dtype type, te_shape shape, const int64_t strides[], void *data);

TE_API te_tensor *te_zeros(te_context *ctx, te_dtype type, te_shape shape);
TE_API te_tensor *te_full(te_context *ctx, te_dtype type, te_shape shape, te_arg value);
TE_API te_tensor *te_arange(te_context *ctx, te_dtype type, int64_t count);

// Uniform on [0, 1), and standard normal. `seed` is an integer or an integer tensor of one element. A value depends on
// the seed and the element's row-major position alone, and neighbouring seeds are independent.
TE_API te_tensor *te_uniform(te_context *ctx, te_dtype type, te_shape shape, te_arg seed);
TE_API te_tensor *te_normal(te_context *ctx, te_dtype type, te_shape shape, te_arg seed);

// Copies `t` from any context or device into `ctx`.
TE_API te_tensor *te_copy_to(te_context *ctx, te_tensor *t);

TE_API te_context *te_context_of(const te_tensor *t);
TE_API te_shape te_shape_of(const te_tensor *t);     // rank -1 for an error tensor
TE_API int64_t te_dim(const te_tensor *t, int axis); // -1 on failure
TE_API te_dtype te_dtype_of(const te_tensor *t);

// TE_OK, or the status of an error tensor, whose message te_last_error then gives. Runs nothing.
TE_API te_status te_check(const te_tensor *t);

// An error tensor with a copy of `message`, for a function of your own to fail as the ops do. If `ctx` is NULL, no
// scope owns it and it lasts as long as the process.
TE_API te_tensor *te_error(te_context *ctx, te_status status, const char *message);

// Evaluates `t`, waits for the device and copies it out. `bytes` must be its exact size.
TE_API te_status te_read(te_tensor *t, void *out, size_t bytes);

// te_read in two halves, so that the device need not stall: te_read_start evaluates `t` and queues a copy of the value
// it has now; NULL on failure. te_read_is_done tells, without waiting, whether te_read_finish would return at once.
// te_read_finish waits, copies out, and frees the reading even if it fails.
typedef struct te_reading te_reading;
TE_API te_reading *te_read_start(te_tensor *t);
TE_API int te_read_is_done(te_reading *reading);
TE_API te_status te_read_finish(te_reading *reading, void *out, size_t bytes);

// te_offload evaluates `t`, queues a copy to host memory, and frees its device memory behind that. Whatever next reads
// it brings it back; te_prefetch does so ahead of time. Neither waits for other work. On the CPU nothing moves.
TE_API te_status te_offload(te_tensor *t);
TE_API te_status te_prefetch(te_tensor *t);

// te_assign from host data.
TE_API te_status te_write(te_tensor *t, const void *data, size_t bytes);

// The one element of `t`; NaN on failure.
TE_API double te_item(te_tensor *t);

// Prints as NumPy does, with the middle of a large tensor left out.
TE_API te_status te_print(te_tensor *t, FILE *out);

#ifndef __cplusplus
#define te_full(ctx, type, shape, value) te_full(ctx, type, shape, TE_ARG(value))
#define te_uniform(ctx, type, shape, seed) te_uniform(ctx, type, shape, TE_ARG(seed))
#define te_normal(ctx, type, shape, seed) te_normal(ctx, type, shape, TE_ARG(seed))
#endif

#endif
