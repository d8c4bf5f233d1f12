// Launches that run in bands, so that what one leaves for the next stays in the cache.
//
// A *convoy* is a run of launches. Each row of those cuts one of its loops into *bands*. A thread takes one band
// through all the rows in order, and bands are independent of each other. A temporary that only the convoy touches is
// *local*: each thread has room for one band of it, and the whole never exists.
#ifndef TE_KERNEL_BAND_H
#define TE_KERNEL_BAND_H

#include "base/integer.h"
#include "kernel/kernel.h"

// A loop of TE_FEWEST_BANDS points or more may be cut, so no variant may build such an extent in.
// TE_ENOUGH_BANDS keep many threads evenly busy.
enum { TE_FEWEST_BANDS = 32, TE_ENOUGH_BANDS = 64 };

enum { TE_LONGEST_CONVOY = 24 }; // launches

typedef struct {
    int64_t band_bytes;   // what a launch had best move in one band; 0 if the device runs no convoys
    int64_t cached_bytes; // a convoy must save more traffic than this, which the caches would serve well enough
} te_band_sizes;

typedef struct {
    int launch_count;
    int64_t band_count, local_bytes;
} te_convoy;

// How one row takes part in a convoy.
typedef struct {
    te_convoy convoy;
    // The first loop of a role. If it is a reduced one, the kernel has one pass, and its lines end after the last band.
    int loop;
    int64_t height;        // of a band, in points of the loop
    int64_t before, after; // the points beyond its ends that a band computes too, for its own use
    uint64_t locals;       // a bit for each access whose base is an offset into the thread's room, as of the first band
    bool is_far;           // something that it reads or writes in bands is neither local nor touched before it
    bool keeps_stores;     // other rows touch something that it writes
} te_banding;

typedef struct {
    int64_t start, end;
} te_band;

// The last band takes all that is left.
static inline te_band te_band_of(const te_banding *banding, const int64_t *row, int64_t band) {
    int64_t extent = row[banding->loop], end = (band + 1) * banding->height + banding->after;
    return (te_band){te_max64(band * banding->height - banding->before, 0),
                     band + 1 < banding->convoy.band_count ? te_min64(end, extent) : extent};
}

static inline bool te_folds_bands(const te_kernel *kernel, int loop) {
    return te_has_bit(kernel->loops[TE_LOOP_REDUCED], loop);
}

#endif
