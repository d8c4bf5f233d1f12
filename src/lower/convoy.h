// Which launches of a schedule run in bands (kernel/band.h). That follows from the sizes, so it is part of binding.
#ifndef TE_LOWER_CONVOY_H
#define TE_LOWER_CONVOY_H

#include "lower/schedule.h"

// What becomes of a step.
typedef struct {
    int turn; // among the launches
    bool waits;
    int first_banding; // or TE_NONE
} te_passage;

// Empty when zeroed, and reused.
typedef struct {
    TE_LIST(te_passage) passages; // for each step; none unless there is a convoy
    TE_LIST(te_banding) bandings;
    TE_LIST(te_storage) storages; // the schedule's, but those of a convoy live throughout it, or are local
    TE_LIST(int64_t) rows;
    TE_LIST(te_launch) launches;
} te_convoys;

// Eager mode stores every op whole.
static inline te_band_sizes te_bands_in_mode(const te_device_traits *traits, te_mode mode) {
    return mode.is_fused ? traits->bands : (te_band_sizes){};
}

// `sizes` are the tape's values. Gives each local storage its offset.
te_status te_convoys_form(te_convoys *convoys, const te_schedule *schedule, const te_kernel *const kernels[],
                          const int64_t sizes[], te_band_sizes bands, uint64_t offsets[]);

// Gives the launches of the schedule's steps their bandings, and moves those that lie within a convoy, but take no
// part, before it.
void te_convoys_arrange(te_convoys *convoys, te_launch launches[]);

// Where that puts a step.
static inline int te_convoys_turn(const te_convoys *convoys, int step) {
    return convoys->passages.count ? convoys->passages.items[step].turn : step;
}

// The schedule with its storages as the convoys need them.
static inline te_schedule te_convoys_schedule(const te_convoys *convoys, const te_schedule *schedule) {
    te_schedule changed = *schedule;
    if (convoys->passages.count) changed.storages.items = convoys->storages.items;
    return changed;
}

void te_convoys_free(te_convoys *convoys);

#endif
