// Rows that an index picks, to gather or to scatter. The hardware cannot foresee them, so a sweep finds those that come
// a little later and asks for them. That may raise a fault early, but only one that the tile would raise anyway.
#ifndef TE_BACKEND_CPU_PICKED_ROWS_H
#define TE_BACKEND_CPU_PICKED_ROWS_H

#include "backend_cpu/statement.h"

// Opens a block for the rows that are this tile's to do, if that is not all of them.
bool te_print_owner_test(const te_printer *printer);

// Defines how far ahead to look, once for the tile: along the middle loop or, if that is short, along the outer one.
void te_print_row_distance(const te_printer *printer);

// For the start of each turn of the outer loop. A fold across the lanes asks for all its rows there, since it may go
// through them several times.
void te_print_outer_ahead(const te_printer *printer);

// For the start of each row of any other sweep. `row` is its number along the middle loop.
void te_print_row_ahead(const te_printer *printer, const char *row);

// In the loop over the lanes of a sweep that follows a list. Memory serves an even flow better than a row at a time.
void te_print_paced_prefetches(const te_printer *printer, int vectors);

#endif
