// A tensor's value in host memory.
#ifndef TE_IO_LOAN_H
#define TE_IO_LOAN_H

#include <tensorexpr/types.h>

typedef struct {
    void *data; // lasts until release(owner)
    void (*release)(void *);
    void *owner;
} te_loan;

// Evaluates `t`, which is no error tensor, and shares its memory on the CPU, or copies it from another device. Fills
// `strides`; if that is NULL the elements are dense and row-major. Like te_read it reports an index out of range.
te_status te_take_loan(te_tensor *t, int64_t strides[], te_loan *out);

#endif
