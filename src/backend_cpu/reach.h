// How much memory an access ranges over, with what its index may add. These are estimates, for choosing a schedule.
#ifndef TE_BACKEND_CPU_REACH_H
#define TE_BACKEND_CPU_REACH_H

#include "kernel/kernel.h"

// How many elements past its access an index may take a load or a scatter. 0 if it has none, or it leads backwards.
int64_t te_index_reach(const te_kernel *kernel, const te_instr *instr, const int64_t *row);

// The bytes that the instruction touches, but no more than lie between its first element and its last.
int64_t te_bytes_touched(const te_kernel *kernel, const te_instr *instr, const int64_t *row);

#endif
