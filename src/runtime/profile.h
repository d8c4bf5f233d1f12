// TE_PROFILE=1: times every launch, writes a trace as it goes, and prints a table when the context closes.
#ifndef TE_RUNTIME_PROFILE_H
#define TE_RUNTIME_PROFILE_H

#include "kernel/device.h"

typedef struct te_profile te_profile;

// Returns NULL unless TE_PROFILE asks for one.
te_profile *te_profile_open();
void te_profile_close(te_profile *profile);

// The device's `submit`, timed. It waits for the work.
te_status te_profile_submit(te_profile *profile, te_device *device, const te_launch *launches, size_t count);

#endif
