// The variables in which a sweep folds, and their statements. Those of instruction 7 are fold7a, fold7b and so on.
#ifndef TE_BACKEND_CPU_ACCUMULATORS_H
#define TE_BACKEND_CPU_ACCUMULATORS_H

#include "backend_cpu/statement.h"

// Defines so many for each fold.
void te_print_accumulators(const te_printer *printer, int copies);

// Each takes in one copy of the instruction's operand. A scan also defines its value.
void te_print_fold(const te_printer *printer, int index, int copy);
void te_print_scan(const te_printer *printer, int index, int copy);

// Writing the results to their buffers: of a fold along the lanes, which merges copies and lanes, and of one across.
void te_print_line_results(const te_printer *printer, int copies, int lanes);
void te_print_lane_results(const te_printer *printer);

// Has the next turn of the outer loop go on from those, if that loop is a reduced one.
void te_print_going_on(const te_printer *printer);

// Short lines instead wait for each other, up to one for each lane. These define where, put a line there, and write the
// results of the first `count`.
void te_print_waiting_room(const te_printer *printer);
void te_print_line_waiting(const te_printer *printer, int copies, const char *line);
void te_print_waiting_results(const te_printer *printer, int lanes, const char *count);

#endif
