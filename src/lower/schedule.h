// A schedule: what the planner makes of a program, and all that is needed to run it at any sizes that its guards admit.
#ifndef TE_LOWER_SCHEDULE_H
#define TE_LOWER_SCHEDULE_H

#include "kernel/device.h"
#include "lower/group.h"

// A buffer. Steps come in waves, and those of one wave are independent of each other.
typedef struct {
    // Only binding makes a temporary local; see convoy.h.
    enum { TE_STORAGE_INPUT, TE_STORAGE_TEMPORARY, TE_STORAGE_OUTPUT, TE_STORAGE_LOCAL } kind;
    int leaf; // the value that holds an input
    int root; // the value that holds it afterwards, or TE_NONE
    te_size bytes;
    int first_wave, last_wave, first_step, last_step;
} te_storage;

// A launch. Its rows' words follow those of the step before.
typedef struct {
    int kernel, row_count;
    bool waits; // it starts a wave
} te_step;

typedef struct {
    TE_ARRAY(te_tape_entry) tape;
    TE_ARRAY(te_storage) storages;
    TE_ARRAY(te_step) steps;
    TE_ARRAY(te_word) words;
} te_schedule;

// Where each temporary lies in one block of memory. `sizes` are the tape's values, and `offsets` has an entry for each
// storage. Gives the size of the block.
te_status te_schedule_lay_out(const te_schedule *schedule, const int64_t sizes[], uint64_t offsets[], size_t *bytes);

// Fills the rows of all steps, given the address of each storage. If `nodes` is NULL the numbers stay as they are.
void te_schedule_fill_rows(const te_schedule *schedule, const int64_t sizes[], const uint64_t addresses[],
                           te_node *const nodes[], int64_t rows[]);

// Makes a launch of each step, all but its variant and code.
void te_schedule_fill_launches(const te_schedule *schedule, const te_kernel *const kernels[], const int64_t rows[],
                               te_launch launches[]);

#endif
