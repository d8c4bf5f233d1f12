// What contractions and folds share of working on tensor cores. Operands reach shared memory in *runs*: neighbouring
// elements of the matrices' type that fill a uvec4.
#ifndef TE_BACKEND_VK_MATRICES_H
#define TE_BACKEND_VK_MATRICES_H

#include "backend_vk/shader.h"

static inline int te_vk_run_length(te_dtype type) { return 16 / (int)te_dtype_size(type); }

// Whether an instruction is a plain load of that type, whose elements lie side by side along `loop`.
bool te_vk_can_copy_runs(const te_kernel *kernel, int instr, te_dtype type, int loop);

// Whether the runs of such a load are whole and aligned.
bool te_vk_runs_are_whole(const te_launch *launch, int load, int loop);

// Declares the matrices `Left`, `Right` and `Block`, their SIDE and STEP along the depth, and RUN and SUBGROUP.
void te_vk_declare_matrices(te_vk_shader *shader, te_dtype type);

// The value that an operand is packed from. That is the argument of a cast where the device rounds as the cast would.
int te_vk_unrounded(const te_vk_shader *shader, int operand, te_dtype type);

// The run that the `count`-th few vectors of the array `values` make.
te_phrase te_vk_run_of(const te_vk_shader *shader, te_dtype type, const char *values, const char *count);

// An invocation's runs of an operand.
typedef struct {
    const char *name;
    int instr;
    te_dtype type;
    bool copied;     // as they are; the visit then has one point for each
    int zeroed_span; // of the visit, outside which elements must be 0
    const te_vk_visit *visit;
} te_vk_runs;

// The first issues the loads. The second runs the prologue, and leaves the array <name>_runs.
void te_vk_fetch_runs(te_vk_shader *shader, const te_vk_runs *runs);
void te_vk_finish_runs(te_vk_shader *shader, const te_vk_runs *runs);

#endif
