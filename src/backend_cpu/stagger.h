// Staggered passes: one loop runs the first pass of a reduction over a line, the second over the line before, and so
// on. Reading memory, arithmetic and writing memory then overlap, as they do in a map.
//
// The code's first sweeps are the passes, which have no functions. The next has all their ports, and runs them.
#ifndef TE_BACKEND_CPU_STAGGER_H
#define TE_BACKEND_CPU_STAGGER_H

#include "backend_cpu/job.h"

enum { TE_MOST_STAGGERED_PASSES = 5 };

// The variant that does so, or the given one.
te_variant te_choose_staggering(const te_launch *launch, te_variant variant);

// How many lines of a value a pass must keep for the later ones: a power of two.
int te_lines_kept(const te_code *code, const te_kernel *kernel, int instr);

// Prints the function of the sweep that runs the passes.
void te_emit_staggered(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code, const char *name);

#endif
