#include "lower/planner.h"

#include <string.h>

te_status te_planner_run(te_planner *planner, const te_program *program, const te_device_traits *traits) {
    memset(planner, 0, sizeof *planner);
    planner->program = program;
    planner->traits = traits;
    if (setjmp(planner->arena.out_of_memory)) return TE_ERR_MEMORY;
    te_tape_start(&planner->tape, &planner->arena, program->nodes.items, program->nodes.count);
    te_simplify(planner);
    te_estimate(planner);
    te_fuse(planner);
    te_avoid_hazards(planner);
    te_emit_groups(planner);
    te_order_groups(planner);
    planner->schedule.tape.items = planner->tape.entries.items;
    planner->schedule.tape.count = planner->tape.entries.count;
    return TE_OK;
}

void te_planner_free(te_planner *planner) { te_arena_free(&planner->arena); }
