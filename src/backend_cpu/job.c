#include "backend_cpu/job.h"

#include "backend_cpu/reach.h"

enum {
    WORK_PER_THREAD = 8000,
    BRIEF_WORK = 400000, // for each thread
    WORK_PER_SHARED_ROW = 200,
    BYTES_PER_WORK = 10, // that the second cache moves in the time of an instruction
    LAST_LEVEL_PER_THREAD = 8 << 20
};

void te_job_start(te_job *job, const te_machine *machine, const te_launch *launch, const int64_t *row, int threads) {
    job->machine = machine;
    job->kernel = te_kernel_of(launch->code, launch->kernel);
    job->code = launch->code;
    job->row = row;
    job->threads = threads;
    job->tasks[1] = job->tasks[2] = job->private_bytes = job->shared_bytes = job->relay_bytes = job->most_wishes = 0;
    job->leaps_far = job->is_far_band = job->keeps_stores = false;
    job->prefetch_loop = TE_NONE;
    job->stage_points = TE_STAGE_POINTS;
    job->strip_rows = job->crossed_bands = 0;
}

static int64_t bytes_moved(const te_job *job, int64_t *by_index) {
    int64_t bytes = 0;
    for (int i = 0; i < job->kernel->instr_count && bytes < INT64_MAX / 2; i++) {
        const te_instr *instr = &job->kernel->instrs[i];
        if (!te_instr_touches_memory(instr)) continue;
        int64_t own = te_bytes_touched(job->kernel, instr, job->row);
        bytes += own;
        // All of a scatter's target has just been written, so the part that it touches is no nearer than the rest.
        if (instr->kind == TE_INSTR_SCATTER)
            own = te_index_reach(job->kernel, instr, job->row) * (int64_t)te_dtype_size((te_dtype)instr->type);
        if (te_is_indexed(instr)) *by_index = te_max64(*by_index, own);
    }
    return bytes;
}

// A last cache of hundreds of MiB is there for dozens of cores, and a few threads can count on little of it.
static int64_t share_of_last_level(const te_machine *machine, int threads) {
    return te_min64(machine->last_level_bytes, te_max64(TE_SURE_LAST_LEVEL, (int64_t)threads * LAST_LEVEL_PER_THREAD));
}

void te_job_weigh(te_job *job) {
    int64_t points = te_min64(te_points(te_all_loops(job->kernel), job->row), INT64_C(1) << 36);
    job->work = points * job->code->cost >> __builtin_ctz((unsigned)job->code->lanes);
    int64_t by_index = 0, bytes = points > TE_SMALL_POINTS ? bytes_moved(job, &by_index) : 0;
    job->work = te_max64(job->work, te_min64(bytes, INT64_C(1) << 40) / BYTES_PER_WORK);
    job->streams = job->is_far_band || bytes > share_of_last_level(job->machine, job->threads);
    job->has_far_stages = job->kernel->kind == TE_KERNEL_MAP ? job->streams : bytes > job->machine->last_level_bytes;
    job->leaps_far = by_index > share_of_last_level(job->machine, 1) / 2;
}

int te_threads_for(int64_t work, int most) { return (int)te_max64(1, te_min64(work / WORK_PER_THREAD, most)); }

bool te_is_brief(int64_t work, int threads) { return work < (int64_t)BRIEF_WORK * threads; }

int te_threads_across_rows(const te_job *job, int lane_loop) {
    int64_t planes = te_points(te_line_loops(job->kernel) & ~te_bit(lane_loop), job->row);
    int64_t pieces = job->work / te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row) / WORK_PER_SHARED_ROW;
    return (int)te_min64(te_max64(planes, pieces), job->threads);
}

void te_job_keep_to(te_job *job, int threads) {
    if (threads < job->threads) job->work = te_min64(job->work, (int64_t)threads * WORK_PER_THREAD);
}
