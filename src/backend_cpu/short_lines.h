// Folds along lines of a few vectors, which would spend most of their time between lines. The loop over them does
// little else than fold, and the lanes of one vector of lines are then folded together, which shares the shuffles.
#ifndef TE_BACKEND_CPU_SHORT_LINES_H
#define TE_BACKEND_CPU_SHORT_LINES_H

#include "backend_cpu/statement.h"

// Whether the sweep has these loops. Any length of line gives the right result.
bool te_folds_short_lines(const te_kernel *kernel, const te_code *code, const te_sweep *sweep);

// All the loops of such a sweep, whose body would have so many copies in a long line.
void te_print_short_lines(te_printer *printer, int copies, int lanes);

#endif
