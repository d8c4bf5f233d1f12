// Windows of one axis that slide down the rows of a table, as in a moving average of its columns. The CPU computes
// several rows of them at once, if the rows remain a loop and no load has a mask.
#ifndef TE_LOWER_SLIDING_H
#define TE_LOWER_SLIDING_H

#include "lower/draft.h"

// Whether the group reduces many windows of such a length.
bool te_has_long_windows(const te_group *group);

// Whether its windows slide along the loop `rows`, and are worth keeping that apart from the loop `columns`.
bool te_slides_down_rows(const te_draft *draft, int rows, int columns, te_size width);

#endif
