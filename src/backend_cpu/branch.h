// Branches around the parts of a concatenation. A kernel selects among them at each point, but what only one part needs
// is skipped where no lane lies in that part.
#ifndef TE_BACKEND_CPU_BRANCH_H
#define TE_BACKEND_CPU_BRANCH_H

#include "backend_cpu/statement.h"

// Sets the sweep's `branch_of`. Returns false if out of memory.
bool te_find_branches(const te_kernel *kernel, te_sweep *sweep);

// Prints an instruction with all that lies in its branch, if it has one.
void te_print_with_branch(const te_printer *printer, int instr);

#endif
