// Branches in a sweep's body. A kernel selects among the parts of a concatenation at each point, but what only one part
// needs is skipped where no lane lies in that part. And some functions take another way for rare arguments.
#ifndef TE_BACKEND_CPU_BRANCH_H
#define TE_BACKEND_CPU_BRANCH_H

#include "backend_cpu/statement.h"

// Sets the sweep's `branch_of`. Returns false if out of memory.
bool te_find_branches(const te_kernel *kernel, te_sweep *sweep);

// Whether the sweep computes the instruction by the parts that library/rare.txt has for it.
bool te_has_rare_way(const te_kernel *kernel, const te_sweep *sweep, int index);

// Prints an instruction with all that lies in its branch, if it has one.
void te_print_with_branch(const te_printer *printer, int instr);

// Whether the instruction is the SELECT that lays a part over its padding.
bool te_selects_part(const te_kernel *kernel, const te_instr *instr);

#endif
