// Skeletons: how each kind of kernel is spread over workgroups, and the shader around its body.
//
// A launch runs as one or more *steps*: dispatches of one shader, with a barrier between them. The shader's arguments
// are the kernel's row, then the skeleton's settings, then the address of its scratch memory if it takes any, then that
// of the fault flag if the kernel can raise it.
#ifndef TE_BACKEND_VK_SKELETON_H
#define TE_BACKEND_VK_SKELETON_H

#include "base/integer.h"
#include "kernel/device.h"

enum {
    TE_VK_MAX_STEPS = 64,
    TE_VK_MAX_SETTINGS = 3,
    TE_VK_MAX_PUSH_BYTES = 256,
    TE_VK_GROUP = 256,          // invocations in a workgroup, unless a skeleton says otherwise
    TE_VK_SHARED_BYTES = 32768, // what every device has
    TE_VK_FOLD_LANES = 8,       // the least subgroup that can run a fold
    TE_VK_PACK = 4,             // elements moved by one vector load
    // In a table, each row is preceded by its first workgroup in the first step, and in the second.
    TE_VK_ROW_HEADER = 2
};

// The bits of a variant that all skeletons share. Theirs begin at TE_VK_OWN_BIT.
enum {
    TE_VK_WIDE = 1,  // indices have 64 bits
    TE_VK_TABLE = 2, // arguments come from a table in memory, not from push constants
    TE_VK_OWN_BIT = 4
};

// A cooperative matrix product of `side` x `depth` by `depth` x `side`, with 32-bit sums.
typedef struct {
    int side, depth;
} te_vk_matrix_shape;

// What shaders need to know of a device.
typedef struct {
    int push_words;                            // argument words that fit in the push constants
    int shared_bytes;                          // at least TE_VK_SHARED_BYTES
    int largest_group;                         // a power of two, at least TE_VK_GROUP
    bool keeps_special_f32, keeps_special_f64; // it can promise to preserve NaN, infinities and -0
    bool rounds_to_f16;                        // it can promise to convert to the nearest f16, denormals included
    bool divides_exactly;                      // its own f32 quotients are correctly rounded
    bool compiles_slowly; // a software device, whose compiler takes seconds over long unrolled code
    int subgroup_size;    // at least; exact if there are `matrices`
    te_vk_matrix_shape matrices[TE_DTYPE_COUNT]; // by the operands' type; zero without tensor cores for it
    const char *why_no_matrices;
} te_vk_limits;

// A variant of a kernel on a device.
typedef struct {
    const te_vk_limits *limits;
    const te_kernel *kernel;
    te_variant variant;
} te_vk_form;

// How one row of a launch runs.
typedef struct {
    int step_count;
    int64_t groups[TE_VK_MAX_STEPS];
    int64_t settings[TE_VK_MAX_SETTINGS];
    int64_t scratch_bytes;
    int64_t iterations; // of all loops of an invocation, roughly; 0 if the skeleton keeps them few
} te_vk_schedule;

typedef struct te_vk_shader te_vk_shader;

typedef struct {
    const char *settings[TE_VK_MAX_SETTINGS]; // their names in the shader
    bool takes_scratch;
    bool streams; // its workgroups go through memory in order, and as well backwards
    bool uses_subgroups;
    uint32_t subgroup_variants; // else, the bits of a variant that make it use them
    uint32_t (*choose)(const te_vk_limits *limits, const te_launch *launch);
    void (*name)(const te_vk_form *form, te_text *out);
    void (*schedule)(const te_vk_form *form, const int64_t *row, te_vk_schedule *out); // `out` starts zeroed
    void (*emit)(te_vk_shader *shader);
} te_vk_skeleton;

extern const te_vk_skeleton te_vk_map, te_vk_reduce, te_vk_contract, te_vk_scan, te_vk_sort, te_vk_scatter, te_vk_fold,
    te_vk_opaque;

const te_vk_skeleton *te_vk_skeleton_of(const te_kernel *kernel);

uint32_t te_vk_choose_variant(const te_vk_limits *limits, const te_launch *launch);
void te_vk_name_variant(const te_vk_form *form, te_text *out);

bool te_vk_uses_subgroups(const te_vk_form *form);
int te_vk_setting_count(const te_kernel *kernel);
bool te_vk_can_fault(const te_kernel *kernel);
int te_vk_argument_count(const te_kernel *kernel);

// Whether the instruction is a plain load or store whose elements lie side by side along `loop`.
bool te_vk_is_packed(const te_kernel *kernel, const te_instr *instr, int loop);

// Whether a bool changes along `loop` only at the bounds of views, and whether it is the mask of a load that is
// otherwise packed.
bool te_vk_follows_bounds(const te_kernel *kernel, int index, int loop);
bool te_vk_is_packed_within_bounds(const te_kernel *kernel, const te_instr *instr, int loop);

// Whether, in every row, no pack straddles such a bound, and such loads find their packs aligned.
bool te_vk_bounds_are_aligned(const te_launch *launch, int loop);

// Whether it finds runs of `run` such elements aligned to their joint size.
bool te_vk_runs_are_aligned(const te_kernel *kernel, const te_instr *instr, int loop, int run, const int64_t *row);

// Whether, in every row, each such instruction finds its packs aligned.
bool te_vk_packs_are_aligned(const te_launch *launch, int loop);

// Whether, in every row, the extent of `loop` is a whole number of packs.
bool te_vk_packs_are_whole(const te_launch *launch, int loop);

static inline const int64_t *te_vk_row(const te_launch *launch, int row) {
    return launch->rows + (ptrdiff_t)row * launch->kernel->word_count;
}

#endif
