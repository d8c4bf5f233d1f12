// The operands of a matrix unit. One that is a plain matrix of the unit's type becomes tiles straight from memory, and
// any other by way of its sweep.
#ifndef TE_BACKEND_CPU_CONTRACT_TILES_H
#define TE_BACKEND_CPU_CONTRACT_TILES_H

#include "backend_cpu/contract_task.h"

// Of the box. `name` tells one block from another.
void te_narrow_right(te_contraction_task *task, int64_t name);
void te_narrow_left(te_contraction_task *task);

// Runs the task's product on them.
void te_multiply_tiles(te_contraction_task *task);

#endif
