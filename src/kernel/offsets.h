// How far an access, or the index of a gather, may lead.
#ifndef TE_KERNEL_OFFSETS_H
#define TE_KERNEL_OFFSETS_H

#include "kernel/kernel.h"

typedef struct {
    int64_t least, most;
} te_range;

// The offsets from its base that an access takes along some loops.
te_range te_span_of(const te_access *access, unsigned loops, const int64_t *row);

// Bounds the i64 instruction `index`, which is a sum of resolved positions times strides. False for any other.
bool te_bound_offset(const te_kernel *kernel, int index, const int64_t *row, te_range *out);

#endif
