// An unrolled kernel while it is made: what unroll.c and stack.c share.
#ifndef TE_BACKEND_CPU_UNROLLED_H
#define TE_BACKEND_CPU_UNROLLED_H

#include "backend_cpu/window.h"

// What an access of it stands for.
typedef struct {
    int instr, row, column;
    int layer; // see stack.h
} te_origin;

// Its row begins with that of the kernel, so that scalars keep their words.
typedef struct {
    te_kernel kernel;
    te_window_shape shape;
    int skip, layers;
    te_origin *origins;
    int *copies; // for each instruction of the kernel and each point
} te_unrolled;

// Of the kernel as it is given, and as it is unrolled: the loop before that of the lanes.
static inline int te_stacked_loop(const te_kernel *kernel) { return te_inner_loop(kernel, TE_LOOP_PARALLEL) - 1; }

// With no instructions yet, or NULL if out of memory.
te_unrolled *te_unrolled_new(const te_kernel *kernel, te_variant variant);

// Each appends an instruction, and returns its index.
int te_unrolled_append(te_unrolled *self, te_instr instr);
int te_unrolled_step(te_unrolled *self, te_instr fold, int total, int term);

// A copy of an instruction whose arguments are the copies `args`. In a later column, `first` is its copy in column 0.
int te_unrolled_copy(te_unrolled *self, const te_kernel *kernel, te_origin from, const int args[TE_MAX_ARGS],
                     int first);

#endif
