// A party: launches that might form a convoy (kernel/band.h), and the memory that they touch.
//
// Its loops advance together, by *units*: each by its own `pace` of points.
#ifndef TE_LOWER_PARTY_H
#define TE_LOWER_PARTY_H

#include "lower/schedule.h"

enum { TE_MOST_MEMBERS = 32, TE_MOST_TOUCHES = 256 };

// A step, with its rows filled in as if each storage lay at address 0.
typedef struct {
    const te_launch *launch;
    const te_word *words;
    int step;
} te_candidate;

// A row that would run in bands.
typedef struct {
    const te_kernel *kernel;
    const int64_t *row;
    int step, row_index, loop;
    int64_t pace, before, after;
} te_member;

// A load or a store of a member, in bytes of its storage.
typedef struct {
    int member, access, storage;
    bool is_store, is_local;
    int64_t stride;     // along the member's loop
    int64_t first, end; // at the first point of that
    int64_t bytes;      // that it moves there
} te_touch;

// Empty when its counts are 0.
typedef struct {
    int member_count, touch_count;
    int64_t units;
    te_member members[TE_MOST_MEMBERS];
    te_touch touches[TE_MOST_TOUCHES]; // by member
} te_party;

// Adds the rows of a launch, or none. Each needs a loop to cut, and along those loops the launch must meet some memory
// of at least `least_bytes` that the party touches too, if it has any members.
bool te_party_admit(te_party *party, te_candidate candidate, int64_t least_bytes);

// Whether the launch could run before all members.
bool te_party_can_follow(const te_party *party, te_candidate candidate);

// Sets the paces, finds the local temporaries, and lets each band compute all of those that it reads.
// Returns whether the bands are then independent.
bool te_party_align(te_party *party, const te_storage storages[]);

// The bytes by which it advances in a unit.
static inline int64_t te_touch_pace(const te_party *party, const te_touch *touch) {
    return touch->stride * party->members[touch->member].pace;
}

#define TE_EACH_TOUCH(touch, party)                                                                                    \
    for (typeof(&*(party)->touches) touch = (party)->touches; (touch) < (party)->touches + (party)->touch_count;       \
         (touch)++)

#endif
