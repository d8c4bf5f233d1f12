// A *zone* is a run of lanes over which tests of bounds have known outcomes, so that a sweep does it without their
// masks, and without what they hide. The variant says which outcomes get loops of their own; where those hold is found
// as the sweep runs, and all other lanes go through the general body.
#ifndef TE_BACKEND_CPU_ZONE_H
#define TE_BACKEND_CPU_ZONE_H

#include "backend_cpu/statement.h"

enum { TE_MOST_ZONES = 4, TE_MOST_ZONED_INSTRS = 512 };

typedef enum { TE_UNKNOWN, TE_HOLDS, TE_FAILS } te_outcome;

struct te_zone {
    uint8_t outcome[TE_MOST_ZONED_INSTRS]; // of each instruction, as a te_outcome
    bool needs[TE_MOST_ZONED_INSTRS];      // it is not hidden. Only such tests bound the zone.
};

// The zone within all bounds, for the whole kernel.
void te_find_interior(const te_kernel *kernel, te_zone *out);

// Returns how many the sweep has.
int te_find_zones(const te_kernel *kernel, const te_code *code, const te_sweep *sweep, te_zone out[TE_MOST_ZONES]);

// Define `from0` and `to0`, between which a row's lanes lie in zone 0, and so on. The first is for the start of a tile,
// and the second for that of each row.
void te_print_tile_zones(const te_printer *printer);
void te_print_row_zones(const te_printer *printer);

// Of a mask, in the body being printed.
static inline te_outcome te_outcome_of(const te_printer *printer, int instr) {
    return printer->zone && instr != TE_NO_ARG ? (te_outcome)printer->zone->outcome[instr] : TE_UNKNOWN;
}

static inline bool te_surely_holds(const te_printer *printer, int instr) {
    return te_outcome_of(printer, instr) == TE_HOLDS;
}

// Whether that body does without the instruction.
static inline bool te_is_hidden(const te_printer *printer, int instr) {
    return printer->zone && !printer->zone->needs[instr];
}

// Whether the instruction is a load with no index, and with no guard in that body.
bool te_is_unmasked_load(const te_printer *printer, int instr);

#endif
