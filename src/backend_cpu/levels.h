// What the loops of a sweep hold: its statements, level by level, and the pointers and positions of its ports.
#ifndef TE_BACKEND_CPU_LEVELS_H
#define TE_BACKEND_CPU_LEVELS_H

#include "backend_cpu/statement.h"

// Where in the loops a statement goes.
typedef enum {
    TE_PER_TILE = 1,
    TE_PER_ROW = 2,
    TE_PER_LANE = 4,
    // Ahead of the rows that a fold across the lanes runs through: what its lanes share, and what they do not.
    TE_PER_LINE_SHARED = 8,
    TE_PER_LINE_OWN = 16,
    TE_PER_LINE = TE_PER_LINE_SHARED | TE_PER_LINE_OWN
} te_level;

void te_print_level(const te_printer *printer, unsigned levels);

// Whether the port is a count, and not a pointer.
bool te_is_position(const te_printer *printer, const te_port *port);

// Defines the ports that move, at the outer index `o`, or those that do not.
void te_print_ports(const te_printer *printer, bool fixed);

// Define the ports' strides along the lanes, and from row to row.
void te_print_steps(const te_printer *printer);
void te_print_pitches(const te_printer *printer);

bool te_moves_by_rows(const te_printer *printer, const te_port *port);
void te_print_next_row(const te_printer *printer);

#endif
