#include "backend_cpu/worker.h"

#include "backend_cpu/lanes.h"
#include "backend_cpu/reach.h"
#include "backend_cpu/realign.h"
#include "backend_cpu/stage.h"

enum {
    BRIEF_VECTORS = 128,
    BRIEF_STREAMED_VECTORS = 16,
    BRIEF_STREAMED_LINE_VECTORS = 4,
    MOST_LANES = 1 << 30,
    STAGE_RUN = 64,    // tiles are cut at multiples of so many lanes
    SMALL_TILE = 2048, // points
    GATHERED_BYTES_AHEAD = 4096,
    NEAR_SECOND_CACHES = 4,
    FEWEST_ROWS_AHEAD = 4,
    MOST_ROWS_AHEAD = 48,
    SHORTEST_RAGGED_STREAM = 1024, // bytes
};

// The loops of a sweep's tiles, and their most points. A loop is TE_NONE where none is left for it.
typedef struct {
    int outer, middle;
    int64_t outers, middles, lanes;
} tile_shape;

// Hands out the worker's memory or, if it has none, only counts it.
static int64_t divide_memory(te_worker *worker, const te_job *job, int64_t **strides, char **stage_data) {
    const te_kernel *kernel = job->kernel;
    intptr_t at = (intptr_t)worker->memory;
#define TAKE(pointer, count)                                                                                           \
    ((pointer) = (void *)at, at += te_round_up((int64_t)(count) * (int64_t)sizeof *(pointer), TE_CACHE_LINE))
    TAKE(worker->accesses, kernel->access_count);
    TAKE(*strides, kernel->access_count * kernel->loop_count);
    TAKE(worker->hints, kernel->access_count);
    TAKE(worker->places, job->code->most_ports);
    TAKE(worker->buffers, kernel->instr_count);
    TAKE(worker->stages, job->code->stage_count);
    TAKE(*stage_data, (int64_t)job->code->stage_count * te_stage_bytes(job));
    TAKE(worker->wish_list, job->most_wishes + 8);
    TAKE(worker->relay, job->relay_bytes);
    TAKE(worker->scratch, job->private_bytes);
#undef TAKE
    return at - (intptr_t)worker->memory;
}

int64_t te_worker_bytes(const te_job *job) {
    te_worker nobody;
    nobody.memory = nullptr;
    int64_t *strides = nullptr;
    char *stage_data = nullptr;
    return divide_memory(&nobody, job, &strides, &stage_data);
}

bool te_is_loaded(const te_worker *worker, int64_t address) {
    const te_kernel *kernel = worker->job->kernel;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == TE_INSTR_LOAD && worker->accesses[instr->slot].address == address) return true;
    return false;
}

bool te_has_rows_to_stream(const te_job *job, const te_instr *store) {
    int loop = te_innermost(job->kernel->accesses[store->slot].unit);
    int64_t bytes = job->row[loop] * (int64_t)te_dtype_size((te_dtype)store->type);
    return job->code->variant & TE_VARIANT_JOINED || bytes % TE_CACHE_LINE == 0 || bytes >= SHORTEST_RAGGED_STREAM;
}

static int64_t stride_to_prefetch(const te_worker *worker, const te_instr *load) {
    const te_job *job = worker->job;
    const te_access *access = &job->kernel->accesses[load->slot];
    int loop = job->prefetch_loop;
    if (loop == TE_OWN_ROWS) {
        int64_t cached = job->machine->level2_bytes / (int64_t)te_dtype_size((te_dtype)load->type);
        loop = te_points(access->moves, job->row) > cached ? te_last_bit(access->moves & ~access->unit) : TE_NONE;
    }
    return loop == TE_NONE ? 0 : worker->accesses[load->slot].stride[loop];
}

// A scatter waits for each target, even in the last cache. Owners have more tests to run if they look ahead.
static bool waits_for_targets(const te_job *job, const te_instr *scatter) {
    int64_t near = NEAR_SECOND_CACHES * job->machine->level2_bytes / (int64_t)te_dtype_size((te_dtype)scatter->type);
    return job->leaps_far || (!job->owner_bits && te_index_reach(job->kernel, scatter, job->row) > near);
}

// Short rows pass quickly, so more of them must be under way to hide the wait for memory. A scatter of long ones
// gains nothing.
static int64_t indexed_rows_ahead(const te_job *job, const te_instr *instr) {
    int64_t points = te_points(job->kernel->accesses[instr->slot].unit, job->row);
    int64_t rows = GATHERED_BYTES_AHEAD / (points * (int64_t)te_dtype_size((te_dtype)instr->type));
    bool gains = instr->kind == TE_INSTR_LOAD
                     ? job->leaps_far || (job->streams && job->kernel->kind != TE_KERNEL_REDUCE)
                     : waits_for_targets(job, instr) && rows > FEWEST_ROWS_AHEAD;
    if (job->code->skeleton == &te_piled_skeleton) return te_min64(2 * rows + 1, MOST_ROWS_AHEAD); // it asks evenly
    if (!gains) return 0;
    return te_min64(te_max64(rows, FEWEST_ROWS_AHEAD), MOST_ROWS_AHEAD);
}

static void choose_hints(te_worker *worker, const te_job *job) {
    const te_kernel *kernel = job->kernel;
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!te_instr_touches_memory(instr)) continue;
        const te_view *view = &worker->accesses[instr->slot];
        if (te_is_indexed(instr))
            worker->hints[instr->slot] = indexed_rows_ahead(job, instr);
        else if (instr->kind == TE_INSTR_STORE)
            worker->hints[instr->slot] = job->streams && !job->keeps_stores && te_has_rows_to_stream(job, instr) &&
                                         !te_is_loaded(worker, view->address);
        else
            worker->hints[instr->slot] = stride_to_prefetch(worker, instr) * job->prefetch_points;
    }
    if (kernel->pass_count == 1 && job->code->variant & TE_VARIANT_REALIGNED) te_hint_leading_loads(worker);
}

// A store in place must not be done twice. Only the usual loops bypass the caches, and prefetch a reduction's next
// lines. Short ragged lines lose more than that by their masks.
static int64_t most_brief_lanes(const te_worker *worker) {
    const te_job *job = worker->job;
    for (const te_instr *instr = job->kernel->instrs; instr < job->kernel->instrs + job->kernel->instr_count; instr++) {
        bool is_store = instr->kind == TE_INSTR_STORE,
             is_indexed = instr->kind == TE_INSTR_LOAD && instr->arg[1] != TE_NO_ARG;
        if ((is_store || is_indexed) && worker->hints[instr->slot]) return 0;
        if (is_store && te_is_loaded(worker, worker->accesses[instr->slot].address)) return 0;
    }
    if (!job->streams) return (int64_t)job->code->lanes * BRIEF_VECTORS;
    if (job->kernel->kind == TE_KERNEL_MAP) return (int64_t)job->code->lanes * BRIEF_STREAMED_VECTORS;
    bool is_ragged = job->row[te_lane_loop(job->code->variant, 0)] % job->code->lanes != 0;
    return job->kernel->kind == TE_KERNEL_REDUCE && is_ragged ? (int64_t)job->code->lanes * BRIEF_STREAMED_LINE_VECTORS
                                                              : 0;
}

static void call_sweep(const te_worker *worker, const te_sweep *sweep, te_tile *tile) {
    tile->is_brief = tile->lanes <= worker->most_brief_lanes && tile->lanes >= worker->job->code->lanes;
    sweep->function(tile, worker->places);
}

void te_worker_bind(te_worker *worker, const te_job *job) {
    const te_kernel *kernel = job->kernel;
    int64_t *stride = nullptr;
    char *stage_data = nullptr;
    divide_memory(worker, job, &stride, &stage_data);
    worker->job = job;
    worker->packed = worker->packed_left = TE_NONE;
    worker->owner_bits = worker->owner = 0;
    worker->listed_rows = nullptr;
    worker->wishes = (te_wishes){worker->wish_list, worker->wish_list, 0};
    for (int a = 0; a < kernel->access_count; a++) {
        const te_access *access = &kernel->accesses[a];
        const int64_t *word = &job->row[access->word];
        worker->accesses[a] = (te_view){*word++, stride};
        worker->hints[a] = 0;
        for (int loop = 0; loop < kernel->loop_count; loop++)
            *stride++ = te_has_bit(access->moves & ~access->unit, loop) ? *word++ : te_has_bit(access->moves, loop);
    }
    for (int s = 0; s < job->code->stage_count; s++)
        worker->stages[s] = (te_stage){.data = stage_data + (int64_t)s * te_stage_bytes(job)};
    if (job->streams || job->leaps_far || job->prefetch_loop != TE_NONE || kernel->kind == TE_KERNEL_SCATTER)
        choose_hints(worker, job);
    worker->most_brief_lanes = job->code->has_brief_rows ? most_brief_lanes(worker) : 0;
}

static const te_view *view_of(const te_worker *worker, const te_port *port) {
    if (port->access != TE_NONE) return &worker->accesses[port->access];
    return port->is_carry ? &worker->carries : &worker->buffers[port->instr];
}

// The loop along which the first staged port has its least stride: the lane loop at worst, or TE_NONE if none is
// staged.
static int nearest_loop(const te_worker *worker, const te_sweep *sweep, unsigned loops) {
    int nearest = TE_NONE;
    for (size_t p = 0; p < sweep->ports.count && (nearest == TE_NONE || nearest == sweep->lane_loop); p++) {
        const te_port *port = &sweep->ports.items[p];
        if (port->stage == TE_NONE) continue;
        const int64_t *stride = view_of(worker, port)->stride;
        if (stride[sweep->lane_loop] == 1) continue;
        nearest = sweep->lane_loop;
        TE_EACH_BIT (loop, loops)
            if (stride[loop] != 0 && llabs(stride[loop]) < llabs(stride[nearest])) nearest = loop;
    }
    return nearest;
}

static bool stages_move_along(const te_worker *worker, const te_sweep *sweep, int loop) {
    for (const te_port *port = sweep->ports.items; port < sweep->ports.items + sweep->ports.count; port++)
        if (port->stage != TE_NONE && view_of(worker, port)->stride[loop] != 0) return true;
    return false;
}

// Of `loops`, the one along which a staged port goes on where the box ends along `nearest`, as a set. A tile of both
// has longer rows there but shorter ones along the lanes, which memory pays for unless the tile is all one piece.
static unsigned loop_going_on(const te_worker *worker, const te_sweep *sweep, const te_box *box, int nearest,
                              unsigned loops) {
    for (const te_port *port = sweep->ports.items; port < sweep->ports.items + sweep->ports.count; port++) {
        const int64_t *stride = view_of(worker, port)->stride;
        if (port->stage == TE_NONE || stride[sweep->lane_loop] == 1 || stride[nearest] != 1) continue;
        TE_EACH_BIT (loop, loops) {
            bool is_one_piece = stride[sweep->lane_loop] == stride[loop] * box->count[loop] &&
                                stride[sweep->lane_loop] <= 4 * TE_STAGE_LANES;
            if (stride[loop] == box->count[nearest] && (is_one_piece || !worker->job->has_far_stages))
                return te_bit(loop);
        }
    }
    return 0;
}

// Memory is best read in few long rows, and the cache in squares.
static void fit_to_stage(tile_shape *shape, int nearest, bool goes_on, const te_job *job) {
    int64_t *near = nearest == shape->outer ? &shape->outers : &shape->middles;
    int64_t *far = nearest == shape->outer ? &shape->middles : &shape->outers;
    int64_t most_side = job->has_far_stages ? TE_STAGE_LANES : 2 * TE_STAGE_LANES;
    if (job->strip_rows) most_side = job->strip_rows;
    int64_t side = nearest == shape->outer || nearest == shape->middle ? te_min64(*near, most_side) : 1;
    if (goes_on) side *= te_min64(*far, 2 * most_side / side);
    side = te_min64(side, job->stage_points / STAGE_RUN);
    shape->lanes = te_min64(shape->lanes, job->stage_points / side & -STAGE_RUN);
    int64_t rows = job->stage_points / te_round_up(te_max64(shape->lanes, 1), TE_STAGE_LANES);
    *near = te_min64(*near, rows);
    *far = te_min64(*far, rows / *near);
}

// The innermost of `loops`, or TE_NONE. One that is too short to repay a call yields to one twice as long.
static int loop_for_tile(const te_box *box, unsigned loops, int64_t points_within) {
    int best = te_last_bit(loops);
    for (int loop = best; loop >= 0; loop = te_last_bit(loops & te_bits_below(loop)))
        if (box->count[best] * points_within < SMALL_TILE && box->count[loop] >= 2 * box->count[best]) best = loop;
    return best;
}

// Whether tiles of one row suit stages that may hold records. Unrolling makes many of those.
static bool takes_rows_of_records(const te_job *job, int64_t lanes, unsigned other_loops) {
    return te_may_stage_records(job) &&
           (!other_loops || (job->code->variant & TE_VARIANT_UNROLLED && lanes >= TE_LONG_RUN_OF_RECORDS));
}

// Whether the middle loop of its tiles must be a reduced one.
static bool folds_rows(const te_sweep *sweep) { return sweep->fold && !sweep->folds_short_lines; }

// Those of `loops` that may be the middle one. Short lines keep to the order of memory, unless their runs are too short
// to share their folding.
static unsigned middle_loops(const te_job *job, const te_sweep *sweep, const te_box *box, unsigned loops) {
    if (folds_rows(sweep)) return loops & job->kernel->loops[TE_LOOP_REDUCED];
    bool has_runs = sweep->folds_short_lines && loops && box->count[te_innermost(loops)] >= TE_FEW_LINES_IN_A_ROW;
    return has_runs ? te_bit(te_innermost(loops)) : loops;
}

// A stage is filled faster with both axes of small matrices than with one of them at a time.
static bool may_fold_outers(const te_job *job, const te_sweep *sweep) {
    return sweep->fold == TE_FOLD_ACROSS_LANES && te_has_planes(job->kernel);
}

// A scan across the lanes stores each row. Those that bypass the caches go best one after another.
static bool streams_row_by_row(const te_job *job, const te_sweep *sweep) {
    return job->kernel->kind == TE_KERNEL_SCAN && job->streams && job->row[sweep->lane_loop] % (TE_CACHE_LINE / 4) == 0;
}

// `loops` are those of the box with several points, but for the lane loop.
static tile_shape shape_tiles(const te_worker *worker, const te_sweep *sweep, const te_box *box, unsigned loops) {
    tile_shape shape = {.lanes = te_min64(box->count[sweep->lane_loop], MOST_LANES)};
    int nearest = worker->job->code->stage_count && shape.lanes > 1 ? nearest_loop(worker, sweep, loops) : TE_NONE;
    if (nearest == sweep->lane_loop && takes_rows_of_records(worker->job, shape.lanes, loops))
        return (tile_shape){TE_NONE, TE_NONE, 1, 1, te_min64(shape.lanes, TE_RECORDS_AT_ONCE)};
    unsigned near = nearest == TE_NONE ? 0 : te_bit(nearest) & loops;
    unsigned middles = middle_loops(worker->job, sweep, box, loops);
    shape.middle = loop_for_tile(box, middles & near ? near : middles, shape.lanes);
    shape.middles = shape.middle == TE_NONE ? 1 : box->count[shape.middle];
    unsigned outers = loops & ~(folds_rows(sweep) || shape.middle == TE_NONE ? middles : te_bit(shape.middle));
    if (!outers && near & middles && may_fold_outers(worker->job, sweep)) outers = middles & ~near;
    if (sweep->abreast) outers &= te_bit(te_abreast_loop(worker->job->kernel));
    unsigned next = near && shape.middle == nearest && shape.middles < TE_STAGE_LANES
                        ? loop_going_on(worker, sweep, box, nearest, outers)
                        : 0;
    if (next) outers = next;
    shape.outer = loop_for_tile(box, outers & near ? near : outers, shape.lanes * shape.middles);
    shape.outers = shape.outer == TE_NONE ? 1 : box->count[shape.outer];
    if (nearest != TE_NONE) {
        int64_t all = shape.outers;
        fit_to_stage(&shape, nearest, next != 0, worker->job);
        if (shape.outers < all && !stages_move_along(worker, sweep, shape.outer)) shape.outers = all;
    } else if (sweep->fold == TE_FOLD_ACROSS_LANES && shape.lanes > TE_WIDE_LANES &&
               shape.middles > 2 * te_rows_at_once(sweep)) {
        shape.middles = streams_row_by_row(worker->job, sweep) ? 1 : te_rows_at_once(sweep);
    }
    return shape;
}

// `started` has the loops whose start may not be 0.
static inline te_place place_of(const te_worker *worker, const te_sweep *sweep, const te_port *port,
                                const tile_shape *shape, const int64_t *start, unsigned started) {
    const te_view *view = view_of(worker, port);
    return (te_place){.at = te_view_at(view, start, started, port->size),
                      .outer = shape->outer == TE_NONE ? 0 : view->stride[shape->outer],
                      .middle = shape->middle == TE_NONE ? 0 : view->stride[shape->middle],
                      .lane = view->stride[sweep->lane_loop],
                      .hint = port->access == TE_NONE ? 0 : worker->hints[port->access]};
}

static void run_tile(te_worker *worker, const te_sweep *sweep, const tile_shape *shape, te_tile *tile,
                     const int64_t *start) {
    for (size_t p = 0; p < sweep->ports.count; p++)
        worker->places[p] = place_of(worker, sweep, &sweep->ports.items[p], shape, start, sweep->loops);
    bool writes_stages = worker->job->code->stage_count > 0 && te_enter_stages(worker, sweep, tile);
    call_sweep(worker, sweep, tile);
    if (writes_stages) te_leave_stages(worker, sweep);
}

static int64_t points_left(const te_box *box, const int64_t *start, int loop, int64_t most) {
    return loop == TE_NONE ? 1 : te_min64(most, box->start[loop] + box->count[loop] - start[loop]);
}

// Moves on to the next tile, and keeps `moved` as the loops that are past their start. Returns false after the last.
static bool advance(const te_sweep *sweep, const te_box *box, const tile_shape *shape, int64_t *start,
                    unsigned *moved) {
    for (int loop = te_last_bit(sweep->loops); loop >= 0; loop = te_last_bit(sweep->loops & te_bits_below(loop))) {
        int64_t step = loop == shape->middle ? shape->middles : loop == shape->outer ? shape->outers : 1;
        start[loop] += loop == sweep->lane_loop ? shape->lanes : step;
        *moved |= te_bit(loop);
        if (start[loop] < box->start[loop] + box->count[loop]) return true;
        start[loop] = box->start[loop];
        *moved &= ~te_bit(loop);
    }
    return false;
}

// The usual box is one tile of rows, which needs no shaping or staging. Returns false for any other.
static bool run_as_one_tile(te_worker *worker, const te_sweep *sweep, const te_box *box, unsigned loops,
                            unsigned started) {
    int64_t most_lanes = sweep->fold == TE_FOLD_ACROSS_LANES ? TE_WIDE_LANES : MOST_LANES;
    if (loops & (loops - 1) || box->count[sweep->lane_loop] > most_lanes) return false;
    int loop = te_last_bit(loops);
    bool is_outer = folds_rows(sweep) && loops & ~worker->job->kernel->loops[TE_LOOP_REDUCED];
    if (is_outer && sweep->abreast && loop != te_abreast_loop(worker->job->kernel)) return false;
    tile_shape shape = {.outer = is_outer ? loop : TE_NONE, .middle = is_outer ? TE_NONE : loop};
    te_tile tile = te_worker_tile(worker);
    tile.outers = shape.outer == TE_NONE ? 1 : box->count[loop];
    tile.middles = shape.middle == TE_NONE ? 1 : box->count[loop];
    tile.lanes = box->count[sweep->lane_loop];
    te_place *restrict place = worker->places;
    for (const te_port *port = sweep->ports.items, *end = port + sweep->ports.count; port < end; port++, place++) {
        *place = place_of(worker, sweep, port, &shape, box->start, started);
        if (port->stage != TE_NONE && place->lane != 1) return false;
    }
    call_sweep(worker, sweep, &tile);
    return true;
}

static void run_tiles(te_worker *worker, const te_sweep *sweep, const te_box *box, unsigned loops) {
    int64_t start[TE_MAX_LOOPS];
    TE_EACH_BIT (loop, sweep->loops) start[loop] = box->start[loop];
    tile_shape shape = shape_tiles(worker, sweep, box, loops);
    te_tile tile = te_worker_tile(worker);
    unsigned moved = 0;
    do {
        tile.outers = points_left(box, start, shape.outer, shape.outers);
        tile.middles = points_left(box, start, shape.middle, shape.middles);
        tile.lanes = points_left(box, start, sweep->lane_loop, shape.lanes);
        tile.continues = moved & worker->job->kernel->loops[TE_LOOP_REDUCED];
        run_tile(worker, sweep, &shape, &tile, start);
    } while (advance(sweep, box, &shape, start, &moved));
}

void te_sweep_box(te_worker *worker, const te_sweep *sweep, const te_box *box) {
    if (!sweep->function) return;
    unsigned loops = 0, started = 0;
    TE_EACH_BIT (loop, sweep->loops) {
        loops |= (unsigned)(box->count[loop] > 1) << loop;
        started |= (unsigned)(box->start[loop] != 0) << loop;
    }
    loops &= ~te_bit(sweep->lane_loop);
    if (!run_as_one_tile(worker, sweep, box, loops, started)) run_tiles(worker, sweep, box, loops);
}

static bool goes_on_along(const te_worker *worker, const te_sweep *sweep, int loop, int64_t lanes) {
    for (const te_port *port = sweep->ports.items; port < sweep->ports.items + sweep->ports.count; port++) {
        const int64_t *stride = view_of(worker, port)->stride;
        if (stride[loop] != stride[sweep->lane_loop] * lanes) return false;
    }
    return true;
}

void te_sweep_joined_rows(te_worker *worker, const te_sweep *sweep, const te_box *box) {
    if (box->count[sweep->lane_loop] > TE_SHORT_ROW) {
        te_sweep_box(worker, sweep, box);
        return;
    }
    te_box joined = *box;
    int64_t *lanes = &joined.count[sweep->lane_loop];
    unsigned others = sweep->loops & ~te_bit(sweep->lane_loop);
    for (int loop = te_last_bit(others); loop >= 0; loop = te_last_bit(others & te_bits_below(loop))) {
        if (joined.count[loop] == 1 || !goes_on_along(worker, sweep, loop, *lanes)) continue;
        *lanes *= joined.count[loop];
        joined.count[loop] = 1;
    }
    te_sweep_box(worker, sweep, &joined);
}
