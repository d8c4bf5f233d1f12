// Casts that can be shorter than in general, given where their operands come from.
#ifndef TE_BACKEND_CPU_CASTS_H
#define TE_BACKEND_CPU_CASTS_H

#include "backend_cpu/statement.h"

// Whether the sweep computes the instruction as a cast of a value that is held in `type`.
bool te_is_cast_from(const te_printer *printer, int index, te_dtype type);

// The expression of such a cast, or "" for any other instruction.
te_phrase te_short_cast(const te_printer *printer, int index, int copy);

#endif
