// Cuts a contraction for the caches and the threads.
//
// The blocks of the reduced loops fix the order of every sum, so they follow from the extents and the machine alone.
// All else may also follow the number of threads.
#include "backend_cpu/contract_mirror.h"

enum {
    DEPTH = TE_LONGEST_SUM,
    TILED_DEPTH = 1024,
    MOST_COLUMNS = 1024,
    MOST_RIGHT_BYTES = 1 << 20,
    MOST_SUMS_BYTES = 4 << 20,
    // With so few rows, the right operand is read once, and as a stream: a few long rows at a time.
    FEW_ROWS = 3 * TE_TILE_ROWS,
    STREAMED_DEPTH = 32,
    FEWEST_STREAMED_COLUMNS = 1024,
    // With some more, it is packed in small blocks, each fetched while the one before is multiplied.
    SOME_ROWS = 2 * TE_STRIP_ROWS,
    PREFETCHED_DEPTH = 64,
    // Or, if its rows have at most so many bytes, it is read in place, in layers of the depth.
    LONGEST_LAYERED_ROW = 3072,
    LONGEST_FETCHED_LAYERED_ROW = 1024, // where it comes from memory
    // With few columns, it is the left operand that streams, in long runs that the hardware foresees.
    FEW_COLUMNS = 64,
    LONG_DEPTH = 8 * DEPTH,
    MANY_ROWS = 256,   // keep any number of threads busy
    MANY_BLOCKS = 64,  // of the depth do so too
    FEWEST_SERIES = 4, // for each thread
    ROWS_AHEAD = 8,    // of an operand that a sweep computes
    // Costs of packing, beside TE_PACK_COST.
    TRANSPOSE_COST = 16,
    PIECE_COST = 200, // and each piece of a row
    UNIT_SPEED = 4,   // of a matrix unit, beside the packing
    LISTING_COST = 6  // of a listed element that meets only one register
};

static const double UNALIGNED_COST = 1.08; // of multiplying by runs, whose registers straddle cache lines

// An odd number of cache lines, so that rows spread over all the sets of a cache.
static int64_t pitch_for(int64_t count, int64_t size) {
    return (te_round_up(count * size, TE_CACHE_LINE) | TE_CACHE_LINE) >> __builtin_ctzll((uint64_t)size);
}

static te_contraction_sizes element_sizes(const te_job *job) {
    te_contraction_sizes sizes = {.dot = te_kernel_find(job->kernel, TE_INSTR_DOT)};
    sizes.size = (int64_t)te_dtype_size(te_held_type(job->kernel, sizes.dot));
    sizes.lanes = job->machine->isa->vector_bytes >> __builtin_ctzll((uint64_t)sizes.size);
    sizes.panel = sizes.lanes * TE_TILE_VECTORS(job->machine->isa->registers);
    return sizes;
}

static int64_t tiles_bytes(const te_job *job, int64_t lines, int64_t depth) {
    int64_t line_bytes = te_round_up(depth * job->contraction.unit->element_bytes, TE_TILED_BYTES);
    return (int64_t)sizeof(te_tiles) + te_round_up(lines, TE_TILED_LINES) * line_bytes;
}

static void make_room_for_tiles(const te_job *job, te_contraction_sizes *sizes) {
    const te_contraction *plan = &job->contraction;
    int64_t columns = te_points(plan->columns, job->block);
    int64_t slice_depth = plan->sliced & ~plan->columns ? TE_NARROWED_SLICE : sizes->depth;
    sizes->slice_pitch = pitch_for(plan->sliced & plan->columns ? TE_NARROWED_SLICE : columns, sizes->size);
    sizes->right_bytes = tiles_bytes(job, columns, sizes->depth);
    sizes->left_tiles_bytes = tiles_bytes(job, sizes->strip, sizes->depth);
    sizes->left_bytes =
        sizes->left_tiles_bytes + te_max64(sizes->left_bytes, slice_depth * sizes->slice_pitch * sizes->size);
}

// Short rows lie end to end, so that a sweep may take them as one. The tiles store whole registers, but row after row,
// so each row of sums covers the overhang of the one before; the bytes of a strip leave room for that of the last.
// Sums that wait for a later block would be spoilt by it, and only a series has none.
te_contraction_sizes te_contraction_measure(const te_job *job) {
    te_contraction_sizes sizes = element_sizes(job);
    int64_t columns = te_columns_of(job, job->block);
    sizes.strip = te_points(job->contraction.rows, job->block);
    sizes.depth = te_points(job->kernel->loops[TE_LOOP_REDUCED], job->block);
    sizes.pitch = job->contraction.is_series && columns <= sizes.panel ? columns : pitch_for(columns, sizes.size);
    sizes.left_pitch =
        !job->contraction.unit && sizes.depth <= TE_SHORT_ROW ? sizes.depth : pitch_for(sizes.depth, sizes.size);
    sizes.right_bytes = sizes.depth * pitch_for(te_round_up(columns, sizes.panel), sizes.size) * sizes.size;
    if (job->contraction.reads_right_in_runs)
        sizes.right_bytes =
            te_max64(sizes.right_bytes, te_round_up((sizes.depth + columns) * (int64_t)sizeof(int64_t), TE_CACHE_LINE));
    sizes.left_bytes = te_round_up(sizes.strip * sizes.left_pitch * sizes.size, TE_CACHE_LINE);
    if (job->contraction.lists_left)
        sizes.left_bytes = te_round_up((sizes.depth + sizes.strip) * (int64_t)sizeof(int64_t), TE_CACHE_LINE);
    sizes.strip_bytes = sizes.strip * pitch_for(columns, sizes.size) * sizes.size;
    if (job->contraction.unit) make_room_for_tiles(job, &sizes);
    return sizes;
}

// The operand's stride along the innermost of `loops`, or INT64_MAX unless it is a plain matrix.
static int64_t plain_stride(const te_job *job, int which, unsigned loops) {
    const te_kernel *kernel = job->kernel;
    if (!te_is_plain_matrix(job->code->variant, which)) return INT64_MAX;
    const te_instr *load = &kernel->instrs[kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)].arg[which]];
    return te_stride(&kernel->accesses[load->slot], te_innermost(loops), job->row);
}

// Of a step of depth, for each row. One register of sums has a load for each multiplication.
static double lanes_cost(const te_contraction_sizes *sizes, int64_t width) {
    return (double)te_round_up(width, sizes->lanes) * (width > sizes->lanes ? 1 : 1.25);
}

// Of each element of a right operand. Windows are packed in the short pieces of their innermost loop.
static double packing_cost(const te_job *job, int right, unsigned columns) {
    bool is_transposed = !te_has_bit(columns, te_lane_loop(job->code->variant, right));
    if (te_is_plain_matrix(job->code->variant, right)) is_transposed = plain_stride(job, right, columns) != 1;
    double pieces = te_can_list(job, right) ? (double)PIECE_COST / (double)job->row[te_innermost(columns)] : 0;
    return pieces + (is_transposed ? TRANSPOSE_COST : TE_PACK_COST);
}

// What a step of depth costs with operand `right` in the lanes, and its share of the epilogue.
static double orientation_cost(const te_job *job, const te_contraction_sizes *sizes, int right) {
    const te_kernel *kernel = job->kernel;
    unsigned columns = kernel->loops[right ? TE_LOOP_COLUMN : TE_LOOP_ROW];
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    double height = (double)te_points(kernel->loops[right ? TE_LOOP_ROW : TE_LOOP_COLUMN], job->row);
    int64_t width = te_points(columns, job->row);
    bool has_runs = te_has_runs(job, right, sizes), is_listed = !has_runs && te_can_list(job, !right);
    double speed = job->code->variant & TE_VARIANT_MATRIX_UNIT ? UNIT_SPEED : 1;
    double cost = has_runs && te_can_list(job, right)
                      ? height * (double)te_lanes_of_runs(job, right, sizes) * UNALIGNED_COST
                      : height * lanes_cost(sizes, width) / speed + (double)width * packing_cost(job, right, columns);
    if (is_listed)
        cost += width > sizes->lanes ? 0 : height * LISTING_COST;
    else if (plain_stride(job, !right, reduced) != 1)
        cost += height * TE_PACK_COST;
    int stored_loop = te_lane_loop(job->code->variant, TE_SWEEP_EPILOGUE);
    double transposing = 2 * TRANSPOSE_COST + (is_listed ? (double)PIECE_COST / (double)job->row[stored_loop] : 0);
    if (!te_has_bit(columns, stored_loop))
        cost += height * (double)width * transposing / (double)te_points(reduced, job->row);
    return cost;
}

// The user's order stands unless the other is clearly better, but a convolution has no natural one.
static void orient(te_job *job, const te_contraction_sizes *sizes) {
    const te_kernel *kernel = job->kernel;
    double margin = te_can_list(job, 0) || te_can_list(job, 1) ? 1 : 0.9;
    int right = orientation_cost(job, sizes, 0) < margin * orientation_cost(job, sizes, 1) ? 0 : 1;
    job->contraction = (te_contraction){.left = !right,
                                        .right = right,
                                        .rows = kernel->loops[right ? TE_LOOP_ROW : TE_LOOP_COLUMN],
                                        .columns = kernel->loops[right ? TE_LOOP_COLUMN : TE_LOOP_ROW]};
}

te_variant te_way_with_windows(const te_machine *machine, const te_kernel *kernel, const int64_t *row,
                               te_variant variant) {
    if (te_is_plain_matrix(variant, 0) && te_is_plain_matrix(variant, 1)) return 0;
    te_job job = {.machine = machine, .kernel = kernel, .code = &(te_code){.variant = variant}, .row = row};
    te_contraction_sizes sizes = element_sizes(&job);
    orient(&job, &sizes);
    if (te_has_runs(&job, job.contraction.right, &sizes)) return TE_VARIANT_IN_RUNS;
    return te_can_list(&job, job.contraction.left) ? TE_VARIANT_LISTED : 0;
}

// Tries narrower blocks of columns and more groups of rows, for the split at which the slowest thread ends first.
// Threads that each take their own rows through all the blocks gain alike from a narrow last one.
static void share_out(te_job *job, const te_contraction_sizes *sizes, int64_t most_columns, int64_t most_strips) {
    te_contraction *plan = &job->contraction;
    int threads = te_threads_for(job->work, job->threads);
    int64_t batches = te_points(job->kernel->loops[TE_LOOP_PARALLEL], job->row);
    int64_t strips = te_block_count(job, plan->rows);
    int64_t strip = te_points(plan->rows, job->block);
    int64_t best_columns = most_columns;
    bool packs_in_each_task = te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]) > 1;
    double least = 0;
    plan->row_groups = te_divide_up(strips, most_strips);
    int64_t fewest_groups = plan->row_groups;
    for (int64_t most = most_columns, tries = 0; threads > 1 && most >= sizes->panel && tries < 2 * threads; tries++) {
        int64_t columns = te_cut(job, plan->columns, most, sizes->panel);
        int64_t blocks = batches * te_block_count(job, plan->columns);
        for (int64_t groups = fewest_groups; groups < fewest_groups + threads && groups <= strips; groups++) {
            int64_t rows = te_divide_up(strips, groups) * strip;
            bool by_rows = packs_in_each_task && batches == 1 && groups % threads == 0;
            int64_t width = by_rows ? te_divide_up(te_points(plan->columns, job->row), blocks) : columns;
            double time = (double)te_divide_up(blocks * groups, threads) *
                          (double)(rows * width + TE_PACK_COST * (rows + 2 * width));
            if (least > 0 && time >= least) continue;
            least = 0.98 * time;
            best_columns = most;
            plan->row_groups = groups;
            plan->is_dealt_by_rows = by_rows;
        }
        most = (columns - 1) & -sizes->panel;
    }
    te_cut(job, plan->columns, best_columns, sizes->panel);
}

// Threads that share a small result would each read the whole of both operands. Better that each takes some depth.
static bool should_split(const te_job *job, const te_contraction_sizes *sizes) {
    const te_kernel *kernel = job->kernel;
    int64_t threads = te_threads_for(job->work, job->threads);
    int64_t blocks = te_block_count(job, kernel->loops[TE_LOOP_REDUCED]);
    int64_t rows = te_points(job->contraction.rows, job->row);
    int64_t columns = te_round_up(te_points(job->contraction.columns, job->row), sizes->lanes);
    int64_t batches = te_points(kernel->loops[TE_LOOP_PARALLEL], job->row);
    if (threads == 1 || blocks < 2 * threads || batches >= threads || rows > 4096 || columns > 4096) return false;
    int64_t depth = te_points(kernel->loops[TE_LOOP_REDUCED], job->block);
    return rows * columns <= 128 * 64 * threads && 8 * rows * columns <= depth * (rows + columns) * threads / 2 &&
           blocks <= TE_MOST_SPLIT_BYTES / (batches * rows * columns * sizes->size);
}

// Each block of columns reads the whole left operand again. Tiles of narrow registers read the right one slowly enough
// for the last cache to serve them.
static int64_t right_block_bytes(const te_job *job) {
    const te_machine *machine = job->machine;
    if (job->contraction.prefetches_right) return machine->level2_bytes / 4;
    if (machine->isa->vector_bytes > 32 || !te_is_plain_matrix(job->code->variant, job->contraction.right))
        return machine->level2_bytes / 2;
    return te_max64(machine->level2_bytes / 2,
                    te_min64(machine->last_level_bytes / (4 * job->threads), MOST_RIGHT_BYTES));
}

// Memory serves long runs best, and the second cache must hold this block and the next.
static int64_t streamed_columns(const te_job *job, const te_contraction_sizes *sizes) {
    return te_max64(job->machine->level2_bytes / 4 / (STREAMED_DEPTH * sizes->size), FEWEST_STREAMED_COLUMNS);
}

// A transposed left operand is packed again for each block of columns. Shallower blocks can be wider, and so fewer.
static int64_t usual_depth(const te_job *job, const te_contraction_sizes *sizes) {
    const te_contraction *plan = &job->contraction;
    if (plan->reads_left_in_place || !te_is_plain_matrix(job->code->variant, plan->left)) return DEPTH;
    bool is_wide = job->machine->isa->vector_bytes > 32;
    int64_t room = is_wide ? job->machine->level2_bytes / 2 : 2 * MOST_RIGHT_BYTES;
    return te_min64(te_max64(room / sizes->size / te_points(plan->columns, job->row), is_wide ? DEPTH / 4 : DEPTH / 2),
                    DEPTH);
}

// Shares out a result whose rows and depth are cut.
static void cut_result(te_job *job, const te_contraction_sizes *sizes, int64_t most_columns) {
    te_contraction *plan = &job->contraction;
    int64_t strips = te_block_count(job, plan->rows);
    plan->is_split = should_split(job, sizes);
    if (plan->is_split || job->crossed_bands) {
        te_cut(job, plan->columns, most_columns, sizes->panel);
        plan->row_groups = 1;
    } else if (te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]) == 1) {
        // No sums wait for the next block, and the packed right operand serves one task after another.
        share_out(job, sizes, most_columns, strips);
        if (job->threads > 1 && strips >= 8) plan->row_groups = te_min64(strips, 8 * plan->row_groups);
    } else {
        int64_t columns = te_min64(te_points(plan->columns, job->row), most_columns);
        int64_t strip_bytes = te_points(plan->rows, job->block) * columns * sizes->size;
        share_out(job, sizes, most_columns, te_max64(MOST_SUMS_BYTES / strip_bytes, 1));
    }
    plan->strips_per_task = te_divide_up(strips, plan->row_groups);
}

// The right operand is sliced across its lanes. If that would cut several loops, a whole block passes through the
// cache.
static void cut_for_matrix_unit(te_job *job, const te_contraction_sizes *sizes) {
    te_contraction *plan = &job->contraction;
    unsigned reduced = job->kernel->loops[TE_LOOP_REDUCED];
    plan->unit = te_matrix_unit_for(job->machine, (te_dtype)job->kernel->instrs[sizes->dot].slot);
    job->work /= plan->unit->gain;
    plan->sliced = te_has_bit(reduced, te_lane_loop(job->code->variant, plan->right)) ? plan->columns : reduced;
    if (te_bit_count(plan->sliced) > 1) plan->sliced = 0;
    int64_t depth = te_cut(job, reduced, TILED_DEPTH, TE_NARROWED_SLICE);
    int64_t column_bytes = depth * (plan->unit->element_bytes + (plan->sliced ? 0 : sizes->size));
    int64_t most_columns = te_min64(job->machine->level2_bytes / 2 / column_bytes, MOST_COLUMNS);
    te_cut(job, plan->rows, TE_TILED_LINES, TE_TILED_LINES);
    cut_result(job, sizes, te_max64(most_columns & -sizes->panel, sizes->panel));
}

// If the batch is long and its products small, gives each task about as many as the first cache holds. About half of
// their room goes unused, hence the 2. The depth is cut already.
static bool cut_into_series(te_job *job, int64_t threads) {
    te_contraction *plan = &job->contraction;
    const te_kernel *kernel = job->kernel;
    int batch = te_innermost(kernel->loops[TE_LOOP_PARALLEL]);
    int64_t share = te_points(kernel->loops[TE_LOOP_PARALLEL], job->row) / (FEWEST_SERIES * threads);
    if (share < 1 || job->crossed_bands || plan->reads_right_in_runs || plan->lists_left ||
        te_block_count(job, kernel->loops[TE_LOOP_REDUCED]) > 1 ||
        te_max64(te_points(plan->rows, job->row), te_points(plan->columns, job->row)) > MOST_COLUMNS)
        return false;
    te_cut(job, plan->rows | plan->columns, INT64_MAX, 1);
    te_contraction_sizes sizes = te_contraction_measure(job);
    int64_t fitting = 2 * job->machine->level1_bytes / (sizes.right_bytes + sizes.left_bytes + sizes.strip_bytes);
    if (fitting < 1) return false;
    te_cut(job, te_bit(batch), te_min64(fitting, share), 1);
    plan->row_groups = plan->strips_per_task = 1;
    return plan->is_series = true;
}

static bool has_whole_right_rows(const te_job *job) {
    return plain_stride(job, job->contraction.right, job->contraction.columns) == 1;
}

// Such rows are one stream, which the tiles read in order.
static bool has_narrow_right_rows(const te_job *job, const te_contraction_sizes *sizes) {
    int64_t step = plain_stride(job, job->contraction.right, job->kernel->loops[TE_LOOP_REDUCED]);
    return has_whole_right_rows(job) && llabs(step) <= sizes->lanes;
}

static bool suits_layers(const te_job *job, const te_contraction_sizes *sizes) {
    int64_t rows = te_points(job->contraction.rows, job->row);
    int64_t step = plain_stride(job, job->contraction.right, job->kernel->loops[TE_LOOP_REDUCED]);
    int64_t longest = job->contraction.prefetches_right ? LONGEST_FETCHED_LAYERED_ROW : LONGEST_LAYERED_ROW;
    return has_whole_right_rows(job) && rows > FEW_ROWS && rows <= SOME_ROWS && llabs(step) <= longest / sizes->size;
}

// A computed operand passes through a strip as deep as the block, which gains only with still fewer columns.
static bool can_stream_left(const te_job *job) {
    const te_contraction *plan = &job->contraction;
    unsigned reduced = job->kernel->loops[TE_LOOP_REDUCED];
    int64_t columns = te_points(plan->columns, job->row);
    if (plan->reads_right_in_runs || plan->lists_left || columns > FEW_COLUMNS) return false;
    if (te_is_plain_matrix(job->code->variant, plan->left)) return plain_stride(job, plan->left, reduced) == 1;
    return columns <= FEW_COLUMNS / 2 && te_has_bit(reduced, te_lane_loop(job->code->variant, plan->left));
}

// Where the rows are too few to share out, the blocks must stay many enough for that.
static int64_t long_depth(const te_job *job, const te_contraction_sizes *sizes) {
    int64_t columns = te_round_up(te_points(job->contraction.columns, job->row), sizes->lanes);
    int64_t most = te_min64(job->machine->level2_bytes / 2 / sizes->size / columns, LONG_DEPTH);
    if (te_points(job->contraction.rows, job->row) >= MANY_ROWS) return most;
    return te_min64(most, te_max64(te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row) / MANY_BLOCKS, DEPTH));
}

// How many rows or columns the second cache holds, at their whole depth.
static int64_t cached_lines(const te_job *job, const te_contraction_sizes *sizes) {
    return job->machine->level2_bytes / sizes->size / te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row);
}

static void choose_prefetching(te_job *job, const te_contraction_sizes *sizes) {
    te_contraction *plan = &job->contraction;
    int64_t rows = te_points(plan->rows, job->row), columns = te_points(plan->columns, job->row);
    int64_t batches = te_points(job->kernel->loops[TE_LOOP_PARALLEL], job->row), cached = cached_lines(job, sizes);
    plan->prefetches_right = rows <= SOME_ROWS && columns > 4 * cached && !has_narrow_right_rows(job, sizes);
    plan->prefetches_left = rows > cached;
    plan->prefetches_batch = 2 * (rows + columns) <= cached && batches > 4 * cached / (rows + columns);
}

static int64_t prefetched_depth(const te_job *job, const te_contraction_sizes *sizes) {
    bool is_shallow = job->contraction.prefetches_right && has_whole_right_rows(job) && !suits_layers(job, sizes);
    return is_shallow ? PREFETCHED_DEPTH : usual_depth(job, sizes);
}

static bool should_stream_left(const te_job *job, const te_contraction_sizes *sizes) {
    return te_points(job->contraction.rows, job->row) > cached_lines(job, sizes) &&
           te_points(job->kernel->loops[TE_LOOP_REDUCED], job->row) > DEPTH && can_stream_left(job);
}

static void choose_right_in_place(te_job *job, const te_contraction_sizes *sizes, int64_t depth) {
    te_contraction *plan = &job->contraction;
    if (!has_whole_right_rows(job)) return;
    int64_t rows = te_points(plan->rows, job->row), columns = te_points(plan->columns, job->row);
    int64_t step = llabs(plain_stride(job, plan->right, job->kernel->loops[TE_LOOP_REDUCED]));
    bool is_small = rows <= SOME_ROWS && columns <= job->machine->level1_bytes / sizes->size / depth;
    bool suits_whole = is_small || rows <= FEW_ROWS || step <= sizes->panel;
    plan->is_layered = !suits_whole && suits_layers(job, sizes) && depth > TE_LAYER_DEPTH && depth <= DEPTH;
    plan->reads_right_in_place = suits_whole || plan->is_layered;
}

// Few rows cannot make up for a sweep over one narrow panel after another.
static bool should_pack_right_in_rows(const te_job *job) {
    const te_contraction *plan = &job->contraction;
    return !te_is_plain_matrix(job->code->variant, plan->right) && te_points(plan->rows, job->row) <= SOME_ROWS &&
           te_has_bit(plan->columns, te_lane_loop(job->code->variant, plan->right));
}

static bool should_stream_right(const te_job *job, const te_contraction_sizes *sizes) {
    const te_contraction *plan = &job->contraction;
    int64_t columns = te_points(plan->columns, job->row);
    if (plan->packs_right_in_rows)
        return plan->prefetches_right && columns >= FEWEST_STREAMED_COLUMNS && !plan->reads_right_in_runs &&
               te_bit_count(job->kernel->loops[TE_LOOP_REDUCED]) == 1;
    return has_whole_right_rows(job) && te_points(plan->rows, job->row) <= FEW_ROWS && columns > 2 * sizes->panel;
}

// Threads will share its depth, and not its rows.
static bool is_deep_and_small(const te_job *job, int64_t threads) {
    const te_contraction *plan = &job->contraction;
    return te_points(plan->rows, job->row) <= SOME_ROWS && te_points(plan->columns, job->row) <= FEW_COLUMNS &&
           te_block_count(job, job->kernel->loops[TE_LOOP_REDUCED]) >= 2 * threads;
}

static int64_t most_strip_rows(const te_job *job, const te_contraction_sizes *sizes, bool is_streamed) {
    const te_contraction *plan = &job->contraction;
    int64_t threads = te_threads_for(job->work, job->threads), rows = te_points(plan->rows, job->row);
    int64_t batches = te_points(job->kernel->loops[TE_LOOP_PARALLEL], job->row);
    if (plan->is_layered && batches * te_points(plan->columns, job->row) >= 2 * threads * sizes->panel) return rows;
    if (!plan->reads_left_in_place && te_points(job->kernel->loops[TE_LOOP_REDUCED], job->block) > DEPTH)
        return 2 * TE_TILE_ROWS;
    bool shares_rows = threads > batches && !is_deep_and_small(job, threads) && !plan->prefetches_right && !is_streamed;
    return shares_rows ? te_min64(rows / (4 * threads), TE_STRIP_ROWS) : TE_STRIP_ROWS;
}

static void cut_for_registers(te_job *job, const te_contraction_sizes *sizes) {
    te_contraction *plan = &job->contraction;
    unsigned reduced = job->kernel->loops[TE_LOOP_REDUCED];
    int64_t left_step = plain_stride(job, plan->left, reduced);
    plan->reads_left_in_place = left_step != INT64_MAX && llabs(left_step) * sizes->size <= 4 * TE_CACHE_LINE;
    plan->reads_right_in_runs = te_has_runs(job, plan->right, sizes);
    plan->lists_left = !plan->reads_right_in_runs && te_can_list(job, plan->left);
    plan->bridge = plan->reads_right_in_runs ? te_bridge_for(job, plan->right, sizes) : 0;
    plan->packs_right_in_rows = should_pack_right_in_rows(job);
    bool streams_left = should_stream_left(job, sizes);
    if (!streams_left) choose_prefetching(job, sizes);
    int64_t most_depth = streams_left ? long_depth(job, sizes) : prefetched_depth(job, sizes);
    bool is_streamed = should_stream_right(job, sizes);
    int64_t depth = te_cut(job, reduced, is_streamed ? STREAMED_DEPTH : most_depth, 16);
    int64_t most_columns = is_streamed ? streamed_columns(job, sizes)
                                       : te_min64(right_block_bytes(job) / (depth * sizes->size), MOST_COLUMNS);
    choose_right_in_place(job, sizes, depth);
    if (cut_into_series(job, te_threads_for(job->work, job->threads))) return;
    if (te_cut_for_mirror(job, sizes, most_columns)) return;
    te_cut(job, plan->rows, most_strip_rows(job, sizes, is_streamed), 2 * TE_TILE_ROWS);
    cut_result(job, sizes, te_max64(most_columns & -sizes->panel, sizes->panel));
}

void te_contraction_plan(te_job *job) {
    const te_kernel *kernel = job->kernel;
    te_contraction *plan = &job->contraction;
    te_contraction_sizes sizes = element_sizes(job);
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    double results = (double)te_points(te_line_loops(kernel), job->row);
    double work = results * (2 * (double)te_points(reduced, job->row) + job->code->cost) / (double)sizes.lanes;
    job->work = work < 1e15 ? (int64_t)work : (int64_t)1e15;
    job->has_far_stages = job->streams = (job->is_far_band && !job->keeps_stores) ||
                                         results * (double)sizes.size > (double)job->machine->last_level_bytes;
    // The hardware foresees neither windows, which come from one small patch after another, nor pieces of rows.
    bool has_windows = te_bit_count(reduced) > 1;
    job->prefetch_loop = has_windows ? te_first_bit(reduced) : TE_OWN_ROWS;
    job->prefetch_points = has_windows ? 1 : ROWS_AHEAD;
    orient(job, &sizes);
    te_cut(job, kernel->loops[TE_LOOP_PARALLEL], 1, 1);
    (job->code->variant & TE_VARIANT_MATRIX_UNIT ? cut_for_matrix_unit : cut_for_registers)(job, &sizes);

    sizes = te_contraction_measure(job);
    int64_t blocks = te_block_count(job, reduced);
    int64_t result_blocks = te_block_count(job, kernel->loops[TE_LOOP_PARALLEL] | plan->columns);
    int64_t waiting_strips = blocks > 1 && !plan->is_split ? plan->strips_per_task : 0;
    job->private_bytes = sizes.right_bytes + sizes.left_bytes + (1 + waiting_strips) * sizes.strip_bytes;
    job->private_bytes *= te_points(kernel->loops[TE_LOOP_PARALLEL], job->block);
    if (plan->reads_right_in_runs)
        job->private_bytes += TE_CACHE_LINE; // the last run's sums are read in whole registers
    int64_t parts = te_parts_of_depth(job);
    job->tasks[0] = result_blocks * (parts ? parts : plan->row_groups);
    if (plan->is_mirrored) job->private_bytes += te_mirror_bytes(&sizes);
    if (plan->is_mirrored && !parts) job->tasks[0] = result_blocks / plan->row_groups * te_block_pairs(job);
    if (!parts) return;
    job->tasks[1] = result_blocks * plan->strips_per_task;
    job->shared_bytes = job->tasks[1] * parts * sizes.strip_bytes;
}
