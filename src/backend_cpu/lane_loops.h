// The loops of a sweep along its lanes, which take `i` up to `count`. A row *with a head* begins with a few masked
// lanes that align its stores. Its whole vectors then stop at `whole`, its masked ones at `end`, and its last whole
// cache line at `lined`.
#ifndef TE_BACKEND_CPU_LANE_LOOPS_H
#define TE_BACKEND_CPU_LANE_LOOPS_H

#include "backend_cpu/statement.h"

// How many vectors the main loop takes at once; 0 if the masked loop is to do all.
int te_copies_for(const te_isa *isa, const te_kernel *kernel, const te_code *code, const te_sweep *sweep);

// All the loops of a row, and those of a brief one.
void te_print_lane_loops(te_printer *printer, int copies);
void te_print_brief_lane_loops(te_printer *printer);

// One loop each, which goes on from `i`.
void te_print_whole_vectors(te_printer *printer, int copies, bool has_head);
void te_print_masked_vectors(te_printer *printer, bool has_head);

// Define whether the row's stores bypass the caches, and whether those of one turn do. `from` is added to their
// pointers.
void te_print_stream_flags(const te_printer *printer, const char *from);
void te_print_stream_limit(const te_printer *printer, bool has_head);

#endif
