// How a sweep asks early for the memory that its plain loads of neighbouring lanes will read.
#ifndef TE_BACKEND_CPU_PREFETCH_H
#define TE_BACKEND_CPU_PREFETCH_H

#include "backend_cpu/statement.h"

// Defines what te_print_prefetches needs, at the outer index `o`.
void te_print_prefetch_setup(const te_printer *printer);

// Asks for as much as the next `vectors` of each row will load.
void te_print_prefetches(const te_printer *printer, int vectors);

// Asks for the wishes that go with a number of vectors, which is an expression.
void te_print_grant(const te_printer *printer, const char *vectors);

// What a light pass along the lanes asks for at the start of each row.
void te_print_row_prefetches(const te_printer *printer);

// The end of a condition, which holds if no load has been told to prefetch.
te_phrase te_unless_prefetching(const te_printer *printer);

// The same for a whole brief row.
void te_print_brief_prefetches(const te_printer *printer);

#endif
