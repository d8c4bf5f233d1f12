#include "backend_cpu/box.h"

enum { RUN_BYTES = 512, SIDE_POINTS = 64, FEW_BLOCKS = 16 };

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
    points *= te_cut(job, te_bit(lane_loop), te_min64(share(most, points), most_lanes), TE_LANE_UNIT);
    return points * te_cut(job, others & ~sides, share(most, points), 1);
}

// The loop along which memory goes on after a run of so many elements, or TE_NONE.
static int loop_after(const te_job *job, const te_access *access, unsigned loops, int64_t run) {
    TE_EACH_BIT (loop, loops & access->moves)
        if (llabs(te_stride(access, loop, job->row)) == run) return loop;
    return TE_NONE;
}

// Raises `blocks` until the access has runs of `wanted` elements in each box, as far as it has any that long. Returns
// whether its runs were less than a quarter of that.
static bool lengthen_runs(const te_job *job, const te_access *access, int64_t blocks[], int64_t wanted) {
    unsigned loops = te_all_loops(job->kernel);
    bool was_short = false;
    int64_t run = 1;
    for (int loop; run < wanted && (loop = loop_after(job, access, loops, run)) != TE_NONE; loops &= ~te_bit(loop)) {
        int64_t needed = te_min64(job->row[loop], te_round_up(te_divide_up(wanted, run), run < 4 ? 16 : 1));
        was_short |= needed > 4 * blocks[loop];
        blocks[loop] = te_max64(blocks[loop], needed);
        run *= job->row[loop];
    }
    return was_short;
}

static bool lengthen_all_runs(const te_job *job, int64_t blocks[]) {
    const te_kernel *kernel = job->kernel;
    bool was_short = false;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_instr_touches_memory(instr) || kernel->accesses[instr->slot].moves != te_all_loops(kernel)) continue;
        int64_t wanted = RUN_BYTES / (int64_t)te_dtype_size((te_dtype)instr->type);
        was_short |= lengthen_runs(job, &kernel->accesses[instr->slot], blocks, wanted);
    }
    return was_short;
}

void te_cut_for_runs(te_job *job, int lane_loop, int64_t most) {
    unsigned loops = te_all_loops(job->kernel);
    if (!lengthen_all_runs(job, job->block)) return;
    TE_EACH_BIT (loop, loops) job->block[loop] = loop == lane_loop ? te_min64(job->row[loop], TE_LANE_UNIT) : 1;
    (void)lengthen_all_runs(job, job->block);
    for (int loop = te_last_bit(loops); loop >= 0; loop = next_outward(loops, loop))
        job->block[loop] =
            te_min64(job->row[loop], job->block[loop] * te_max64(most / te_points(loops, job->block), 1));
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
    int64_t block = te_round_up(te_divide_up(job->row[loop], own), loop == lane_loop ? TE_LANE_UNIT : 1);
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
