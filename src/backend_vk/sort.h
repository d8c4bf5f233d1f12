// Sorting lines of entries (see glsl/sorting.glsl), for sorts and scatters. The first step sorts blocks in shared
// memory. Each later one merges pairs of runs, between two halves of scratch memory.
#ifndef TE_BACKEND_VK_SORT_H
#define TE_BACKEND_VK_SORT_H

#include "backend_vk/shader.h"

#define TE_VK_SORT_SETTINGS {"run", "merges"}

enum { TE_VK_SORT_ITEMS = 4 };

typedef struct {
    unsigned line_loops;
    int operand;
    te_phrase key; // of the operand's value
    bool long_keys;
} te_vk_sorting;

// Schedules the steps 0 to `merges`.
void te_vk_schedule_sorting(const te_vk_form *form, const te_vk_sorting *sorting, const int64_t *row,
                            te_vk_schedule *out);

// Opens `main`. It defines the type `Entry`, `load_entry`, and `entries(step)`, where that step leaves its lines.
void te_vk_begin_sorting(te_vk_shader *shader, const te_vk_sorting *sorting);

// Prints one step. It leaves each item's entry in `entry`, and where that belongs in `line` and `place`.
void te_vk_sorting_step(te_vk_shader *shader, const te_vk_sorting *sorting);
void te_vk_store_entries(te_vk_shader *shader);

#endif
