// Fold kernels. A task takes one block of rows through the reduced loops, tile by tile.
//
// Everything is held transposed, with the rows along the lanes. So a softmax never folds lanes together, the register
// tiles are full however narrow the heads are, and keys and values are read where they lie.
#include "backend_cpu/attention.h"

#include "backend_cpu/attention_gate.h"
#include "backend_cpu/lanes.h"

#include <math.h>
#include <string.h>

enum { ROWS = TE_FOLD_ROWS, TILE_DEPTH = TE_FOLD_DEPTH };

// A sweep that is not needed computes nothing.
enum {
    QUERIES,                           // a SCORE's operand along the rows
    KEYS = QUERIES + TE_MOST_PRODUCTS, // its other one
    VALUES = KEYS + TE_MOST_PRODUCTS,  // a DOT's right operand
    GATE = VALUES + TE_MOST_PRODUCTS,
    LOGITS,
    CORRECTION,
    WEIGHTS, // the DOTs' left operands
    EPILOGUE,
    STATISTICS
};

static te_kernel *rewrite(const te_kernel *kernel, te_variant) { return (te_kernel *)te_attention_rewrite(kernel); }

static te_variant choose(const te_machine *, const te_kernel *, [[maybe_unused]] const int64_t *row) { return 0; }

static void name(const te_kernel *kernel, te_variant, te_text *out) {
    te_text_print(out, "tiles of %d by %d", ROWS, TILE_DEPTH);
    if (te_kernel_find(kernel, TE_INSTR_GATE) >= 0) te_text_print(out, ", skipped where fully masked");
}

// An operand of a product: the loops that the product keeps, and those that it sums over.
typedef struct {
    int instr;
    unsigned kept, summed;
} operand;

static operand operand_of(const te_attention_kernel *parts, int sweep) {
    const te_kernel *kernel = &parts->kernel;
    int which = sweep % TE_MOST_PRODUCTS;
    if (which >= (sweep < VALUES ? parts->score_count : parts->dot_count)) return (operand){.instr = TE_NONE};
    if (sweep >= VALUES)
        return (operand){kernel->instrs[parts->dots[which]].arg[1], kernel->loops[TE_LOOP_COLUMN],
                         kernel->loops[TE_LOOP_REDUCED]};
    const te_instr *score = &kernel->instrs[parts->scores[which]];
    return (operand){score->arg[sweep >= KEYS], kernel->loops[sweep >= KEYS ? TE_LOOP_REDUCED : TE_LOOP_ROW],
                     te_bit(score->op)};
}

static void add_operand(te_builder *builder, operand it) {
    const te_kernel *kernel = builder->kernel;
    unsigned batch = kernel->loops[TE_LOOP_PARALLEL];
    te_sweep sweep = {.purpose = "operand", .loops = batch | it.kept | it.summed, .is_minor = true};
    sweep.lane_loop = te_natural_lane_loop(kernel, sweep.loops, batch);
    if (it.instr == TE_NONE || (te_is_plain_load(&kernel->instrs[it.instr]) &&
                                kernel->instrs[it.instr].type == TE_F32 && te_bit_count(it.kept | it.summed) == 2))
        te_add_sweep(builder, sweep);
    else
        te_add_operand_sweep(builder, it.instr, sweep);
}

static void add_stores(te_builder *builder, te_sweep sweep) {
    const te_kernel *kernel = builder->kernel;
    unsigned columns = kernel->loops[TE_LOOP_COLUMN];
    for (int i = 0; i < kernel->instr_count; i++)
        builder->wanted[i] = kernel->instrs[i].kind == TE_INSTR_STORE &&
                             !(kernel->instrs[i].varies & columns) == !(sweep.loops & columns);
    te_add_sweep(builder, sweep);
}

static void build(te_builder *builder) {
    const te_attention_kernel *parts = te_attention_parts(builder->code);
    const te_kernel *kernel = builder->kernel;
    unsigned batch = kernel->loops[TE_LOOP_PARALLEL];
    unsigned rows = batch | kernel->loops[TE_LOOP_ROW];
    bool has_softmax = parts->logit != TE_NONE;
    for (int sweep = 0; sweep < GATE; sweep++) add_operand(builder, operand_of(parts, sweep));

    te_sweep tile = {
        .loops = rows | kernel->loops[TE_LOOP_REDUCED], .lane_loop = te_innermost(rows), .fold = TE_FOLD_ACROSS_LANES};
    te_sweep per_row = {.loops = rows, .lane_loop = te_innermost(rows), .is_minor = true};
    tile.purpose = "gate";
    if (parts->gate != TE_NONE) builder->wanted[parts->gate] = true;
    te_add_sweep(builder, tile);

    tile.purpose = "logits";
    if (has_softmax) builder->wanted[parts->tile_peak] = true;
    te_add_sweep(builder, tile);

    per_row.purpose = "correction";
    if (has_softmax) builder->wanted[parts->correction] = true;
    te_add_sweep(builder, per_row);
    if (has_softmax) te_keep_in_last_sweep(builder, parts->correction);

    tile.purpose = "weights";
    if (has_softmax)
        builder->known[parts->logit] = builder->known[parts->shift] = builder->wanted[parts->tile_total] = true;
    for (int d = 0; d < parts->dot_count; d++) builder->wanted[kernel->instrs[parts->dots[d]].arg[0]] = true;
    te_add_sweep(builder, tile);
    for (int d = 0; d < parts->dot_count; d++) te_keep_in_last_sweep(builder, kernel->instrs[parts->dots[d]].arg[0]);

    unsigned results = rows | kernel->loops[TE_LOOP_COLUMN];
    add_stores(builder, (te_sweep){.purpose = "epilogue",
                                   .loops = results,
                                   .lane_loop = te_natural_lane_loop(kernel, results, batch),
                                   .is_minor = true});
    per_row.purpose = "statistics";
    add_stores(builder, per_row);
}

// A task's scratch memory. Each array is of lines of ROWS floats.
typedef struct {
    float tiles[TE_MOST_PRODUCTS + 1][TILE_DEPTH][ROWS]; // scores, then weights in their place; and the logits
    float tile_peak[ROWS], tile_total[ROWS], earlier_peak[ROWS], peak[ROWS], total[ROWS], shift[ROWS], correction[ROWS];
    float rest[][ROWS]; // the queries of each SCORE, the sums of each DOT, and one operand's tile
} workspace;

static int64_t workspace_bytes(int64_t width) {
    return (int64_t)sizeof(workspace) + (2 * TE_MOST_PRODUCTS + 1) * width * ROWS * (int64_t)sizeof(float);
}

static int64_t widest(const te_job *job) {
    int64_t width = te_points(job->kernel->loops[TE_LOOP_COLUMN], job->row);
    TE_EACH_BIT (loop, job->kernel->loops[TE_LOOP_INNER]) width = te_max64(width, job->row[loop]);
    return width;
}

static void plan(te_job *job) {
    const te_kernel *kernel = job->kernel;
    unsigned rows = kernel->loops[TE_LOOP_PARALLEL] | kernel->loops[TE_LOOP_ROW];
    te_cut(job, kernel->loops[TE_LOOP_PARALLEL], 1, 1);
    te_cut(job, kernel->loops[TE_LOOP_ROW], ROWS, TE_FOLD_ROW_UNIT);
    te_cut(job, kernel->loops[TE_LOOP_REDUCED], TILE_DEPTH, 4);
    TE_EACH_BIT (loop, kernel->loops[TE_LOOP_COLUMN] | kernel->loops[TE_LOOP_INNER]) job->block[loop] = job->row[loop];
    job->tasks[0] = te_block_count(job, rows);
    int64_t depth = te_min64(te_points(kernel->loops[TE_LOOP_REDUCED], job->row), 1 << 20);
    int64_t vectors = te_divide_up(te_points(rows, job->block), job->code->lanes);
    job->work = te_min64(job->tasks[0], 1 << 20) * vectors * depth * (job->code->cost + 4 * widest(job));
    job->has_far_stages = job->streams = false;
    job->private_bytes = workspace_bytes(widest(job)) + te_gate_bytes(job);
}

typedef struct {
    const te_job *job;
    const te_attention_kernel *parts;
    te_worker *worker;
    workspace *space;
    te_box box;
    te_layout per_row, per_point;
    int64_t rows, columns, width;
    te_row_span live; // those that the box has now
    bool has_sums;
    te_gate gate;
    te_region next[TE_MOST_PRODUCTS]; // the next task's queries, until a product has asked for them
} task_state;

static unsigned loops_in(const task_state *task, te_loop_role role) { return task->job->kernel->loops[role]; }

static te_row_span all_rows(const task_state *task) { return (te_row_span){0, (uint8_t)task->rows}; }

static float *queries_of(const task_state *task, int score) { return task->space->rest[score * task->width]; }
static float *sums_of(const task_state *task, int dot) { return queries_of(task, TE_MOST_PRODUCTS + dot); }

static void run_sweep(task_state *task, int sweep) {
    te_sweep_box(task->worker, &task->job->code->sweeps.items[sweep], &task->box);
}

// Gives the box's part of an operand, with what the product keeps as the rows. One that must be computed goes to
// `packed`, which has stride 1 along one side.
static te_matrix fetch(task_state *task, int sweep, te_matrix packed) {
    operand it = operand_of(task->parts, sweep);
    if (!task->job->code->sweeps.items[sweep].function) {
        const te_view *view = &task->worker->accesses[task->job->kernel->instrs[it.instr].slot];
        unsigned loops = loops_in(task, TE_LOOP_PARALLEL) | it.kept | it.summed;
        return (te_matrix){(void *)te_view_at(view, task->box.start, loops, sizeof(float)),
                           view->stride[te_innermost(it.kept)], view->stride[te_innermost(it.summed)]};
    }
    te_layout layout;
    te_layout_clear(&layout, task->job->kernel);
    te_layout_add(&layout, &task->box, it.kept, packed.row);
    te_layout_add(&layout, &task->box, it.summed, packed.column);
    te_worker_set_buffer(task->worker, it.instr, packed.data, &layout);
    run_sweep(task, sweep);
    return packed;
}

// Clears the rows from `first` on, in whole units, in each of `count` lines.
static void clear_rows(const task_state *task, float *lines, int64_t count, int64_t first) {
    for (int64_t row = first & -TE_FOLD_ROW_UNIT; row < task->rows; row += TE_FOLD_ROW_UNIT)
        for (int64_t line = 0; line < count; line++)
            memset(lines + line * ROWS + row, 0, TE_FOLD_ROW_UNIT * sizeof(float));
}

// The register tiles also read the lanes past the last row, where stray bits could be slow denormals.
static void clear_spare_lanes(const task_state *task, float *lines, int64_t count) {
    clear_rows(task, lines, count, task->rows);
}

static void clear_sums(const task_state *task, int dot) {
    if (task->rows > ROWS - TE_FOLD_ROW_UNIT)
        memset(sums_of(task, dot), 0, (size_t)task->columns * ROWS * sizeof(float));
    else
        clear_rows(task, sums_of(task, dot), task->columns, 0);
}

static void pack_queries(task_state *task, int score) {
    int64_t width = task->job->row[task->job->kernel->instrs[task->parts->scores[score]].op];
    float *packed = queries_of(task, score);
    clear_spare_lanes(task, packed, width);
    te_matrix queries = fetch(task, QUERIES + score, (te_matrix){packed, 1, ROWS});
    if (queries.data == packed) return;
    int64_t size = sizeof(float);
    te_copy_routine_for(task->job->machine, size)(
        (te_matrix){packed, ROWS, 1}, (te_matrix){queries.data, queries.column, queries.row}, width, task->rows);
    if (queries.column == 1)
        task->next[score] = (te_region){(char *)queries.data + task->rows * queries.row * size, task->rows,
                                        width * size, queries.row * size};
}

static void start_rows(task_state *task) {
    const te_attention_kernel *parts = task->parts;
    workspace *space = task->space;
    te_layout_clear(&task->per_row, task->job->kernel);
    task->rows = te_layout_add(&task->per_row, &task->box, loops_in(task, TE_LOOP_ROW), 1);
    task->live = all_rows(task);
    for (int s = 0; s < parts->score_count; s++) pack_queries(task, s);
    for (int d = 0; d < parts->dot_count; d++) clear_sums(task, d);
    for (int d = parts->score_count; d < parts->dot_count; d++)
        clear_spare_lanes(task, space->tiles[d][0], te_points(loops_in(task, TE_LOOP_REDUCED), task->job->block));
    if (parts->gate != TE_NONE)
        task->gate = te_gate_start(task->worker, &task->job->code->sweeps.items[GATE],
                                   task->worker->scratch + workspace_bytes(task->width), &task->box, &task->per_row);
    if (parts->logit == TE_NONE) return;
    const int instrs[] = {parts->tile_peak, parts->tile_total, parts->earlier_peak, parts->peak,
                          parts->total,     parts->shift,      parts->correction};
    float *const buffers[] = {space->tile_peak, space->tile_total, space->earlier_peak, space->peak,
                              space->total,     space->shift,      space->correction};
    for (size_t i = 0; i < TE_COUNT_OF(instrs); i++)
        te_worker_set_buffer(task->worker, instrs[i], buffers[i], &task->per_row);
    for (int row = 0; row < ROWS; row++) space->peak[row] = -INFINITY, space->total[row] = 0;
}

// out = left * right, or that added to it.
static void multiply(task_state *task, float *out, bool adds, te_matrix left, const float *right, int64_t height,
                     int64_t depth) {
    const te_isa *isa = task->job->machine->isa;
    isa->multiply[TE_F32](
        &(te_product){.left = left,
                      .right = right + task->live.first,
                      .right_step = ROWS,
                      .right_panel = isa->vector_bytes / (int)sizeof(float) * TE_TILE_VECTORS(isa->registers),
                      .before = adds ? out + task->live.first : nullptr,
                      .before_row = ROWS,
                      .out = out + task->live.first,
                      .out_row = ROWS,
                      .rows = height,
                      .depth = depth,
                      .columns = task->live.count,
                      .next = {task->next[0], task->next[1]}});
    task->next[0].runs = task->next[1].runs = 0;
}

static void merge_rows(const task_state *task, te_op op, float *totals, const float *parts) {
    int64_t first = task->live.first;
    task->job->machine->isa->merge[TE_F32](op, totals + first, nullptr, parts + first, task->live.count);
}

static bool has_new_peak(const task_state *task) {
    const workspace *space = task->space;
    bool is_found = false;
    for (int row = task->live.first; row < task->live.first + task->live.count && !is_found; row++)
        is_found = space->peak[row] != space->earlier_peak[row];
    return is_found;
}

// Takes the tile into the peaks, and scales down what was summed under lower ones.
static void raise_peaks(task_state *task) {
    const te_attention_kernel *parts = task->parts;
    workspace *space = task->space;
    bool needs_scores = false;
    for (int s = 0; s < parts->score_count; s++)
        needs_scores |= task->job->code->sweeps.items[WEIGHTS].uses[parts->scores[s]];
    te_worker_set_buffer(task->worker, parts->logit, space->tiles[needs_scores ? TE_MOST_PRODUCTS : 0],
                         &task->per_point);
    run_sweep(task, LOGITS);
    memcpy(space->earlier_peak, space->peak, sizeof space->peak);
    merge_rows(task, TE_OP_MAXIMUM, space->peak, space->tile_peak);
    run_sweep(task, CORRECTION);
    if (!task->has_sums || !has_new_peak(task)) return;
    merge_rows(task, TE_OP_MUL, space->total, space->correction);
    for (int64_t column = 0; column < task->columns; column++)
        merge_rows(task, TE_OP_MUL, sums_of(task, 0) + column * ROWS, space->correction);
}

static void run_tile(task_state *task) {
    const te_attention_kernel *parts = task->parts;
    const te_instr *instrs = task->job->kernel->instrs;
    workspace *space = task->space;
    float *packed = sums_of(task, TE_MOST_PRODUCTS);
    int64_t depth = te_points(loops_in(task, TE_LOOP_REDUCED), task->box.count);
    task->per_point = task->per_row;
    te_layout_add(&task->per_point, &task->box, loops_in(task, TE_LOOP_REDUCED), ROWS);
    for (int s = 0; s < parts->score_count; s++) {
        te_matrix keys = fetch(task, KEYS + s, (te_matrix){packed, task->width, 1});
        multiply(task, space->tiles[s][0], false, keys, queries_of(task, s), depth,
                 task->job->row[instrs[parts->scores[s]].op]);
        te_worker_set_buffer(task->worker, parts->scores[s], space->tiles[s], &task->per_point);
    }
    if (parts->logit != TE_NONE) raise_peaks(task);
    for (int d = 0; d < parts->dot_count; d++)
        te_worker_set_buffer(task->worker, instrs[parts->dots[d]].arg[0], space->tiles[d], &task->per_point);
    run_sweep(task, WEIGHTS);
    if (parts->logit != TE_NONE) merge_rows(task, TE_OP_ADD, space->total, space->tile_total);
    for (int d = 0; d < parts->dot_count; d++) {
        te_matrix values = fetch(task, VALUES + d, (te_matrix){packed, 1, task->width});
        multiply(task, sums_of(task, d), true, values, space->tiles[d][0], task->columns, depth);
    }
    task->has_sums = true;
}

// Rows that span several loops stay together.
static void run_some_rows(task_state *task, te_row_span rows) {
    int loop = te_innermost(loops_in(task, TE_LOOP_ROW));
    if (task->box.count[loop] < task->rows) {
        run_tile(task);
        return;
    }
    task->live = rows;
    task->box.start[loop] += rows.first;
    task->box.count[loop] = rows.count;
    run_tile(task);
    task->live = all_rows(task);
    task->box.start[loop] -= rows.first;
    task->box.count[loop] = task->rows;
}

// A tile that is partly closed, as on the diagonal of a causal mask, runs in pieces, each with only its open rows.
static void run_open_parts(task_state *task, te_openings openings) {
    if (openings.is_whole) {
        run_tile(task);
        return;
    }
    int loop = te_innermost(loops_in(task, TE_LOOP_REDUCED));
    int64_t start = task->box.start[loop], count = task->box.count[loop];
    for (int64_t piece = 0; piece < TE_PIECES; piece++) {
        task->box.start[loop] = start + piece * TE_PIECE_DEPTH;
        task->box.count[loop] = te_min64(TE_PIECE_DEPTH, count - piece * TE_PIECE_DEPTH);
        if (openings.pieces[piece].count > 0) run_some_rows(task, openings.pieces[piece]);
    }
}

static void run(const te_job *job, te_worker *worker, [[maybe_unused]] int phase, int64_t index) {
    const te_kernel *kernel = job->kernel;
    unsigned reduced = kernel->loops[TE_LOOP_REDUCED];
    task_state task = {.job = job,
                       .parts = te_attention_parts(job->code),
                       .worker = worker,
                       .space = (workspace *)worker->scratch,
                       .columns = te_points(kernel->loops[TE_LOOP_COLUMN], job->row),
                       .width = widest(job)};
    te_box_select(&task.box, job, te_all_loops(kernel) & ~reduced, index);
    start_rows(&task);
    for (int64_t block = 0, blocks = te_block_count(job, reduced); block < blocks; block++) {
        te_box_select(&task.box, job, reduced, block);
        if (task.parts->gate == TE_NONE)
            run_tile(&task);
        else
            run_open_parts(&task, te_gate_openings(&task.gate, &task.box, block));
    }
    te_layout per_result = task.per_row;
    te_layout_add(&per_result, &task.box, kernel->loops[TE_LOOP_COLUMN], ROWS);
    for (int d = 0; d < task.parts->dot_count; d++)
        te_worker_set_buffer(worker, task.parts->dots[d], sums_of(&task, d), &per_result);
    run_sweep(&task, EPILOGUE);
    run_sweep(&task, STATISTICS);
}

const te_skeleton te_attention_skeleton = {choose, name, build, plan, run, rewrite};
