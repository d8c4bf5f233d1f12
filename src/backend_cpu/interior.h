// Maps that are mostly within all their bounds, as a stencil over a padded tensor is. Their sweeps find the lanes of
// each row for which that holds, and do those without masks.
#ifndef TE_BACKEND_CPU_INTERIOR_H
#define TE_BACKEND_CPU_INTERIOR_H

#include "backend_cpu/statement.h"

enum { TE_MOST_INTERIOR_INSTRS = 512 };

// Which instructions matter where every part that is laid over another hides it. Only their bounds count.
struct te_interior {
    bool needs[TE_MOST_INTERIOR_INSTRS];
};

void te_find_interior(const te_kernel *kernel, te_interior *out);

// TE_VARIANT_INTERIOR if that suits a launch whose variant is otherwise this, else 0.
uint32_t te_choose_interior(const te_machine *machine, const te_launch *launch, uint32_t variant);

// Define `inner_from` and `inner_to`, between which a row's lanes are within all bounds. The first is for the start of
// a tile, and the second for that of each row.
void te_print_tile_interior(const te_printer *printer);
void te_print_row_interior(const te_printer *printer);

// Whether the value is a mask that holds in the body being printed.
bool te_surely_holds(const te_printer *printer, int instr);

// Whether the instruction is a load with no index, and with no guard in that body.
bool te_is_unmasked_load(const te_printer *printer, int instr);

#endif
