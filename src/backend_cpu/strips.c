#include "backend_cpu/strips.h"

#include "backend_cpu/stage.h"

enum {
    LONG_ROW = 256,
    LONGEST_ROW = 4096, // a larger cache is better spent on more rows
    SIDE_BYTES = 2 * TE_CACHE_LINE,
    // Rows that lie multiples of so many bytes apart meet in few sets of the caches, so their strips are twice as high.
    CROWDING_PITCH = 256
};

// What the stages of a sweep hold.
typedef struct {
    unsigned sides;      // the loops along which their memory runs
    int64_t point_bytes; // of them all
    int64_t side;        // the most rows that any of them wants
} transposes;

static transposes find_transposes(const te_job *job, const te_sweep *sweep) {
    transposes found = {};
    for (const te_port *port = sweep->ports.items; port < sweep->ports.items + sweep->ports.count; port++) {
        const te_access *access = &job->kernel->accesses[port->access];
        if (port->stage == TE_NONE) continue;
        bool is_crowded = te_stride(access, sweep->lane_loop, job->row) * port->size % CROWDING_PITCH == 0;
        found.sides |= access->unit;
        found.point_bytes += port->size;
        found.side = te_max64(found.side, (is_crowded ? 2 : 1) * SIDE_BYTES / port->size);
    }
    return found;
}

bool te_cut_into_strips(te_job *job) {
    const te_sweep *sweep = job->code->sweeps.items;
    if (!job->streams || job->row[sweep->lane_loop] < LONG_ROW) return false;
    transposes found = find_transposes(job, sweep);
    if (found.side == 0 || found.point_bytes == 0) return false;
    if (te_bit_count(found.sides) != 1 || te_points(found.sides, job->row) < LONG_ROW) return false;
    int64_t points = job->machine->level2_bytes / 2 / found.point_bytes;
    found.side = te_max64(found.side, points / LONGEST_ROW & -TE_STAGE_LANES);
    int64_t lanes = points / found.side * 17 / 16; // a row that is just over stays whole
    te_cut(job, te_all_loops(job->kernel), 1, 1);
    lanes = te_cut(job, te_bit(sweep->lane_loop), te_max64(lanes, LONG_ROW), TE_LANE_UNIT);
    job->strip_rows = job->block[te_first_bit(found.sides)] = found.side;
    job->stage_points = found.side * te_round_up(lanes, TE_LANE_UNIT);
    return true;
}
