// Checking indices. One comparison shows that all of a vector's are in range, and the instructions that deal with the
// others are then skipped together.
#ifndef TE_BACKEND_CPU_INDICES_H
#define TE_BACKEND_CPU_INDICES_H

#include "backend_cpu/statement.h"

// The expression of a RESOLVE, or of a test or a clamp of its result; or "" for any other instruction. It may print
// a statement first.
te_phrase te_index_check(const te_printer *printer, int index, int copy);

// The same as a scalar, for a uniform instruction. It too may print a statement first.
te_phrase te_uniform_index_check(const te_printer *printer, int index);

// The lanes of a uniform test of an index, or of its FAULT; or "".
te_phrase te_uniform_strays(const te_printer *printer, int index);

#endif
