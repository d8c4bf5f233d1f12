// Reads that a kernel's own writes would spoil.
#include "lower/planner.h"

static bool are_disjoint(const te_group *group, const te_affine *a, const te_affine *b) {
    te_size least[2];
    te_size most[2];
    te_affine_range(group, a, &least[0], &most[0]);
    te_affine_range(group, b, &least[1], &most[1]);
    return te_size_less(group->tape, most[0], least[1]) || te_size_less(group->tape, most[1], least[0]);
}

static bool can_overwrite(const te_group *group, const te_output *output) {
    for (int i = 0; i < group->loads.count; i++) {
        const te_use *load = group->loads.items[i];
        if (load->term != output->term->wants) continue;
        if (group->kind == TE_KERNEL_SORT || group->kind == TE_KERNEL_SCATTER || (load->flags & TE_USE_WHOLE) ||
            te_term_moves_in(output->term))
            return false;
        te_affine read = te_use_address(load);
        te_affine written = te_output_address(output);
        if (te_affine_equal(group->tape, &read, &written)) continue;
        if (!te_term_writes_part(output->term) || !are_disjoint(group, &read, &written)) return false;
    }
    return true;
}

// The group stores the part by itself, and a second one copies that into place.
static void stage(te_planner *planner, te_output *output) {
    te_term *write = output->term;
    te_term *staged = te_term_copy_of(planner, write->in[1]);
    staged->value = write->in[1]->value;
    staged->reason = TE_REASON_STAGED;
    staged->home = write->home;
    staged->home->head = output->term = staged;
    te_group_copying(planner, staged, write);
}

void te_avoid_hazards(te_planner *planner) {
    for (int i = 0; i < planner->groups.count; i++) {
        te_group *group = planner->groups.items[i];
        for (int j = 0; j < group->outputs.count; j++) {
            te_output *output = &group->outputs.items[j];
            te_term *term = output->term;
            if (!term->wants || can_overwrite(group, output)) continue;
            if (term->kind == TE_NODE_UPDATE && !te_term_moves_in(term)) {
                stage(planner, output);
            } else {
                output->hazard = TE_HAZARD_OWN_READ;
                term->wants = term->wants->claimant = nullptr;
            }
        }
    }
}
