// Memory, refusals, shapes and the plainest tensors.
#include "internal.h"

#include <setjmp.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { PRODUCTS_PER_ELEMENT = 16 };

typedef struct block {
    struct block *next;
    max_align_t data[];
} block;

static block *blocks;
static jmp_buf *escape;
static int64_t element_limit;

void *oracle_alloc(int64_t count, size_t size) {
    block *fresh = calloc(1, sizeof(block) + (size_t)count * size);
    if (!fresh) abort();
    fresh->next = blocks;
    blocks = fresh;
    return fresh->data;
}

void oracle_free_all() {
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

bool oracle_try(void (*step)(void *), void *data, int64_t limit) {
    jmp_buf here;
    escape = &here;
    element_limit = limit;
    if (setjmp(here)) {
        escape = nullptr;
        return false;
    }
    step(data);
    escape = nullptr;
    return true;
}

void oracle_require(bool valid) {
    if (valid) return;
    if (escape) longjmp(*escape, 1);
    fputs("oracle: invalid op\n", stderr);
    abort();
}

void oracle_require_affordable(int64_t products) {
    oracle_require(!escape || products <= element_limit * PRODUCTS_PER_ELEMENT);
}

int64_t oracle_count(te_shape shape) {
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++) {
        oracle_require(shape.dim[i] >= 0 && !ckd_mul(&count, count, shape.dim[i]));
    }
    return count;
}

bool oracle_same_shape(te_shape a, te_shape b) {
    bool same = a.rank == b.rank;
    for (int i = 0; same && i < a.rank; i++) same = a.dim[i] == b.dim[i];
    return same;
}

// The size of the i-th axis from the end, counting from 1; 1 past the first axis.
static int64_t from_end(te_shape shape, int i) { return i <= shape.rank ? shape.dim[shape.rank - i] : 1; }

bool oracle_broadcasts_to(te_shape from, te_shape to) {
    bool fits = from.rank <= to.rank;
    for (int i = 1; i <= from.rank; i++) fits &= from_end(from, i) == 1 || from_end(from, i) == from_end(to, i);
    return fits;
}

te_shape oracle_broadcast_shape(te_shape a, te_shape b) {
    te_shape both = {.rank = a.rank > b.rank ? a.rank : b.rank};
    for (int i = 1; i <= both.rank; i++) both.dim[both.rank - i] = from_end(from_end(a, i) == 1 ? b : a, i);
    oracle_require(oracle_broadcasts_to(b, both));
    return both;
}

int oracle_axis(int axis, int rank) {
    oracle_require(axis >= -rank && axis < rank);
    return axis < 0 ? axis + rank : axis;
}

te_shape oracle_with_dim(te_shape shape, int axis, int64_t size) {
    shape.dim[axis] = size;
    return shape;
}

int64_t oracle_dense_stride(te_shape shape, int axis) {
    int64_t stride = 1;
    for (int i = axis + 1; i < shape.rank; i++) stride *= shape.dim[i];
    return stride;
}

void oracle_step(int64_t index[], te_shape shape) {
    for (int i = shape.rank - 1; i >= 0 && ++index[i] == shape.dim[i]; i--) index[i] = 0;
}

oracle_tensor *oracle_new_view(te_dtype type, te_shape shape) {
    int64_t count = oracle_count(shape);
    oracle_require(!escape || count <= element_limit);
    oracle_tensor *x = oracle_alloc(1, sizeof *x);
    *x = (oracle_tensor){.type = type, .shape = shape, .count = count, .at = oracle_alloc(count, sizeof *x->at)};
    return x;
}

oracle_tensor *oracle_new(te_dtype type, te_shape shape) {
    oracle_tensor *x = oracle_new_view(type, shape);
    oracle_value *values = oracle_alloc(x->count, sizeof *values);
    for (int64_t i = 0; i < x->count; i++) x->at[i] = &values[i];
    return x;
}

oracle_ref oracle_number(te_arg number) {
    bool real = number.kind == TE_ARG_REAL;
    oracle_tensor *x = oracle_new(real ? TE_F64 : TE_I64, TE_SCALAR);
    *x->at[0] = real ? oracle_point(number.real) : oracle_integer(number.integer);
    x->is_number = true;
    return x;
}

oracle_ref oracle_zeros(te_dtype type, te_shape shape) { return oracle_new(type, shape); }

oracle_ref oracle_full(te_dtype type, te_shape shape, oracle_ref value) {
    return oracle_cast(oracle_broadcast(value, shape), type);
}

oracle_ref oracle_arange(te_dtype type, int64_t count) {
    oracle_tensor *x = oracle_new(type, TE_SHAPE(count));
    for (int64_t i = 0; i < count; i++) *x->at[i] = oracle_convert(oracle_integer(i), TE_I64, type);
    return x;
}
