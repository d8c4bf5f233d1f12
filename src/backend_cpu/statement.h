// The statements of a sweep's loops.
//
// The value of instruction 7 is v7. Where it changes along the lanes and the loop is unrolled, its copies are v7a, v7b
// and so on; in a sweep of lines abreast they are the lines, and ports have copies too. The port of its access is p7,
// that of its buffer is t7, that of its carries c7, and `i` counts lanes from the start of each.
#ifndef TE_BACKEND_CPU_STATEMENT_H
#define TE_BACKEND_CPU_STATEMENT_H

#include "backend_cpu/code.h"

typedef struct te_zone te_zone;

typedef struct {
    te_text *out;
    const te_kernel *kernel;
    const te_sweep *sweep;
    const te_zone *zones; // the sweep has `zone_count`
    int zone_count;
    const te_zone *zone; // that all lanes of the body being printed lie in, or NULL
    int copies;          // of the body being printed
    int known_rows;      // unless 0, the tile has just so many
    bool is_brief;       // in the loops for brief rows
    bool is_ragged;      // copies that would pass the end of the row overlap the one before instead
    bool straddles;      // in the loops for processors that need no realigned loads
    bool is_masked;      // only the lanes of `on` exist
} te_printer;

#define EACH_PORT(port, sweep)                                                                                         \
    for (const te_port *(port) = (sweep)->ports.items; (port) < (sweep)->ports.items + (sweep)->ports.count; (port)++)

// Prints through the caller's `printer`.
#define LINE(...) te_text_line(printer->out, __VA_ARGS__)

// "u32" for an element of 4 bytes.
const char *te_cell_name(int size);

// Whether the sweep runs lines abreast, and each has a value and a port of the instruction to itself.
bool te_has_own_line(const te_printer *printer, int instr);

// "p7", or "p7b" for the second of the lines abreast.
te_phrase te_port_pointer(const te_printer *printer, char letter, int instr, int copy);

// The pointer of a port, for one of the `te_port_lines` that it has.
te_phrase te_port_name(const te_printer *printer, const te_port *port, int line);
int te_port_lines(const te_printer *printer, const te_port *port);

// Whether the sweep folds into the port.
bool te_port_folds(const te_printer *printer, const te_port *port);

// Whether the statements of an instruction belong inside the loop over the lanes.
bool te_is_per_lane(const te_printer *printer, int instr);

// Whether a store may bypass the caches, if the variable s<instr> says so.
bool te_may_stream(const te_printer *printer, const te_port *port);

// Whether a load asks for the memory that lies ahead<instr> elements further.
bool te_may_prefetch(const te_printer *printer, int instr);

// Whether the value is an i64 or a bool that all lanes share. The long one<instr> then holds it too.
bool te_is_uniform(const te_printer *printer, int instr);

// Such a value in scalar arithmetic, or "" if it must be taken from a vector.
te_phrase te_uniform_expression(const te_printer *printer, int index);

// "v7", or "v7b" for its second copy.
te_phrase te_value_name(const te_printer *printer, int instr, int copy);

// The step of an instruction's access along the lanes.
te_phrase te_lane_step(const te_printer *printer, int instr);

// The lanes of a POSITION. `ramp` is the function that counts.
te_phrase te_position_lanes(const te_printer *printer, const char *ramp, int index, int copy);

// The expression of an OP or a CONSTANT.
te_phrase te_operation(const te_printer *printer, int index, int copy);

// Reading the lanes from `i` of the port `letter` of an instruction, and writing those of its buffer.
te_phrase te_port_lanes(const te_printer *printer, char letter, int instr, int copy);
void te_print_buffer_store(const te_printer *printer, int instr, int copy, const char *value);

// Defines the instruction's value, or does what it does.
void te_print_instr(const te_printer *printer, int index);

// Writes the instruction's value to its buffer.
void te_print_keep(const te_printer *printer, int instr);

#endif
