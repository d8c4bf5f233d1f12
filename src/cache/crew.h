// Threads that live for one piece of work. They have large stacks, the default floating-point state, and take none of
// the host's signals.
#ifndef TE_CACHE_CREW_H
#define TE_CACHE_CREW_H

#include "base/error.h"

#include <stddef.h>

typedef te_status te_crew_step(void *work, size_t part);

// One for each processor, up to a limit, and no more than there are parts.
size_t te_crew_size(size_t parts);

// Starts `step` on each part in order, until one fails. Returns the first failure, with its message.
te_status te_crew_run(size_t parts, te_crew_step *step, void *work);

#endif
