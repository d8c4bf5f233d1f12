// Threads that live for one piece of work. They have large stacks, the default floating-point state, and take none of
// the host's signals.
#ifndef TE_CACHE_CREW_H
#define TE_CACHE_CREW_H

#include "base/error.h"

#include <stdbool.h>

// Does the next part of the work, or clears `*goes_on` if there is none.
typedef te_status te_crew_step(void *work, bool *goes_on);

// One for each processor, up to a limit, and no more than there are parts.
size_t te_crew_size(size_t parts);

// Has each thread repeat `step` until it has no more, or any has failed. Returns the first failure, with its message.
te_status te_crew_run(size_t threads, te_crew_step *step, void *work);

#endif
