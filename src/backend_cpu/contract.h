// What the planning and the running of a contraction share.
#ifndef TE_BACKEND_CPU_CONTRACT_H
#define TE_BACKEND_CPU_CONTRACT_H

#include "backend_cpu/worker.h"

// The sweeps of a contraction. An operand that is a plain matrix has one that computes nothing.
enum { TE_SWEEP_FIRST_OPERAND, TE_SWEEP_SECOND_OPERAND, TE_SWEEP_EPILOGUE };

// Sizes that follow from a job's blocks, in elements unless they say otherwise.
typedef struct {
    int dot;
    int64_t size;         // bytes of an element
    int64_t lanes, panel; // the columns of a register, and of the register tile
    int64_t strip, depth; // the most rows of a strip, and points of a block of the reduced loops
    int64_t pitch;        // of a row of sums
    int64_t left_pitch;
    int64_t right_bytes, left_bytes, strip_bytes; // of a packed block, of a packed strip, and of a strip's sums
} te_contraction_sizes;

te_contraction_sizes te_contraction_measure(const te_job *job);

// Whether operand `which` of the DOT is loaded as it is, with one stride for each role.
static inline bool te_is_plain_matrix(uint32_t variant, int which) {
    return te_lane_loop(variant, which) == TE_NO_SWEEP;
}

void te_contraction_plan(te_job *job);

#endif
