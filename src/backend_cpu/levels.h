// What the loops of a sweep hold: its statements, level by level, and the pointers and positions of its ports.
#ifndef TE_BACKEND_CPU_LEVELS_H
#define TE_BACKEND_CPU_LEVELS_H

#include "backend_cpu/statement.h"

// Where in the loops a statement goes.
typedef enum {
    TE_PER_TILE = 1,
    TE_PER_ROW = 2,
    TE_PER_LANE = 4,
    TE_PER_LINE = 8 // ahead of the rows that a fold across the lanes runs through
} te_level;

void te_print_level(const te_printer *printer, unsigned levels);

// Whether the port is a count, and not a pointer.
bool te_is_position(const te_printer *printer, const te_port *port);

// Defines the ports that move, at the outer index `o`, or those that do not.
void te_print_ports(const te_printer *printer, bool fixed);

// Define the ports' strides along the lanes, and from row to row.
void te_print_steps(const te_printer *printer);
void te_print_pitches(const te_printer *printer);

void te_print_next_row(const te_printer *printer);

// The same two for the outer loop, of a sweep that has no middle one.
void te_print_line_pitches(const te_printer *printer);
void te_print_next_line(const te_printer *printer);

// Opens a block for the rows that are this tile's to do, if that is not all of them.
bool te_print_owner_test(const te_printer *printer);

// Whether each line is one row, so that rows follow each other along the outer loop and not the middle one.
bool te_rows_are_lines(const te_printer *printer);

// Asks for the gathered or scattered rows that come a little after the one whose number is `row`, in a block whose
// ports have moved on. Finding them may raise a fault early, but only one that the tile would raise anyway.
void te_print_rows_ahead(const te_printer *printer, const char *row);

// Defines how far ahead that is, once for the tile.
void te_print_row_distance(const te_printer *printer);

#endif
