#include "backend_cpu/box.h"

enum { SIDE_POINTS = 64, LANE_UNIT = 64, FEW_BLOCKS = 16 };

static int64_t share(int64_t most, int64_t points) { return points > 1 ? most / points : most; }

static int next_outward(unsigned loops, int loop) { return te_last_bit(loops & te_bits_below(loop)); }

int64_t te_cut(te_job *job, unsigned loops, int64_t most, int64_t unit) {
    int64_t points = 1;
    for (int loop = te_last_bit(loops); loop >= 0; loop = next_outward(loops, loop), unit = 1) {
        int64_t extent = job->row[loop];
        int64_t block = extent;
        if (extent > share(most, points)) {
            int64_t room = te_max64(share(most, points) / unit, 1);
            int64_t units = te_divide_up(extent, unit);
            block = te_min64(extent, te_divide_up(units, te_divide_up(units, room)) * unit);
        }
        job->block[loop] = block;
        points *= block;
    }
    return points;
}

int64_t te_cut_around_lanes(te_job *job, unsigned loops, int lane_loop, int64_t most, int64_t most_lanes) {
    const te_kernel *kernel = job->kernel;
    unsigned others = loops & ~te_bit(lane_loop);
    unsigned sides = others & ~te_bits_below(lane_loop);
    for (int a = 0; others && a < kernel->access_count; a++) {
        const te_access *access = &kernel->accesses[a];
        if (te_has_bit(access->moves & ~access->unit, lane_loop)) sides |= access->unit & others;
    }
    int64_t points = te_cut(job, sides, SIDE_POINTS, 16);
    points *= te_cut(job, te_bit(lane_loop), te_min64(share(most, points), most_lanes), LANE_UNIT);
    return points * te_cut(job, others & ~sides, share(most, points), 1);
}

int64_t te_block_count(const te_job *job, unsigned loops) {
    int64_t count = 1;
    TE_EACH_BIT (loop, loops) count *= te_divide_up(job->row[loop], job->block[loop]);
    return count;
}

void te_even_out(te_job *job, unsigned loops, int lane_loop, int64_t shares) {
    int64_t count = te_block_count(job, loops);
    if (count == 1 || count > FEW_BLOCKS * shares || count % shares == 0) return;
    int loop = te_last_bit(loops);
    while (loop >= 0 && job->block[loop] >= job->row[loop]) loop = next_outward(loops, loop);
    if (loop < 0) return;
    int64_t own = te_divide_up(job->row[loop], job->block[loop]), others = count / own;
    while (own * others % shares != 0) own++;
    int64_t block = te_round_up(te_divide_up(job->row[loop], own), loop == lane_loop ? LANE_UNIT : 1);
    job->block[loop] = te_min64(block, job->block[loop]);
}

int64_t te_box_select(te_box *box, const te_job *job, unsigned loops, int64_t index) {
    for (int loop = te_last_bit(loops); loop >= 0; loop = next_outward(loops, loop)) {
        int64_t extent = job->row[loop];
        int64_t block = job->block[loop];
        int64_t start = 0;
        if (index > 0 && block < extent) {
            int64_t blocks = te_divide_up(extent, block);
            start = index % blocks * block;
            index /= blocks;
        }
        box->start[loop] = start;
        box->count[loop] = te_min64(block, extent - start);
    }
    return index;
}

void te_layout_clear(te_layout *layout, const te_kernel *kernel) {
    layout->origin = 0;
    TE_EACH_BIT (loop, te_all_loops(kernel)) layout->stride[loop] = 0;
}

int64_t te_layout_add(te_layout *layout, const te_box *box, unsigned loops, int64_t step) {
    for (int loop = te_last_bit(loops); loop >= 0; loop = next_outward(loops, loop)) {
        layout->stride[loop] = step;
        layout->origin -= box->start[loop] * step;
        step *= box->count[loop];
    }
    return step;
}
