// Contractions. For each block of the reduced loops, a task packs a block of the right operand, which stays in the
// caches, and multiplies strips of the left operand by it. Prologues run as operands are packed, and the epilogue
// on each strip of finished sums. The register tiles themselves are in routines/multiply.c.
#include "backend_cpu/contract_mirror.h"
#include "backend_cpu/contract_tiles.h"
#include "backend_cpu/lanes.h"

#include <string.h>

enum { TINY_MATRIX = 128, MANY_MATRICES = 64, PACKED_ROWS = 16, MANY_WITHIN = 16 };

// The least that repays narrowing for a matrix unit: a product's side, for each byte of an element unless it is deep,
// and its points.
enum { SHORTEST_TILED_SIDE = 8, DEEP = 256, FEWEST_TILED_POINTS = 1 << 17 };

// Dot-product instructions gain too little to make up for tiles that are mostly padding.
enum { SHALLOWEST_DOTS = 32 };

static unsigned loops_of_sweep(const te_kernel *kernel, int sweep) {
    static const te_loop_role absent[] = {TE_LOOP_COLUMN, TE_LOOP_ROW, TE_LOOP_REDUCED};
    return te_all_loops(kernel) & ~kernel->loops[absent[sweep]];
}

static bool is_plain(const te_kernel *kernel, const int64_t *row, int which) {
    const te_instr *dot = &kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)];
    const te_instr *operand = &kernel->instrs[dot->arg[which]];
    return te_is_plain_load(operand) && operand->type == dot->type &&
           te_is_seamless(&kernel->accesses[operand->slot], kernel->loops[which ? TE_LOOP_COLUMN : TE_LOOP_ROW], row) &&
           te_is_seamless(&kernel->accesses[operand->slot], kernel->loops[TE_LOOP_REDUCED], row);
}

static bool suits_matrix_unit(const te_machine *machine, const te_kernel *kernel, const int64_t *row,
                              te_variant variant) {
    te_dtype type = (te_dtype)kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)].slot;
    int64_t rows = te_points(kernel->loops[TE_LOOP_ROW], row), columns = te_points(kernel->loops[TE_LOOP_COLUMN], row);
    int64_t depth = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    int64_t shortest = SHORTEST_TILED_SIDE * (depth >= DEEP ? 1 : (int64_t)te_dtype_size(type));
    if (te_is_plain_matrix(variant, 0) || te_is_plain_matrix(variant, 1) ||
        te_min64(te_min64(rows, columns), depth) < shortest || rows * columns < FEWEST_TILED_POINTS / depth)
        return false;
    return te_matrix_unit_for(machine, type) && (depth >= SHALLOWEST_DOTS || te_may_use_amx(machine));
}

// A strip of rows, or a block of columns, has few points of a loop that has many within it.
static unsigned outer_loops(const te_kernel *kernel, const int64_t *row) {
    unsigned outer = 0;
    for (te_loop_role role = TE_LOOP_ROW; role <= TE_LOOP_COLUMN; role++)
        TE_EACH_BIT (loop, kernel->loops[role])
            if (te_points(kernel->loops[role] & ~te_bits_below(loop + 1), row) >= MANY_WITHIN) outer |= te_bit(loop);
    return outer;
}

static te_variant choose(const te_machine *machine, const te_kernel *kernel, const int64_t *row) {
    unsigned batch = kernel->loops[TE_LOOP_PARALLEL];
    unsigned results = kernel->loops[TE_LOOP_ROW] | kernel->loops[TE_LOOP_COLUMN];
    if (row[te_innermost(batch)] >= MANY_MATRICES &&
        te_points(results, row) <= TINY_MATRIX / te_points(kernel->loops[TE_LOOP_REDUCED], row))
        return TE_VARIANT_AS_REDUCTION | (te_variant)te_innermost(batch);
    te_variant variant = 0;
    unsigned barred = batch | outer_loops(kernel, row);
    for (int sweep = 0; sweep <= TE_SWEEP_EPILOGUE; sweep++) {
        unsigned loops = loops_of_sweep(kernel, sweep);
        bool is_operand = sweep != TE_SWEEP_EPILOGUE;
        int loop = is_operand && is_plain(kernel, row, sweep)
                       ? TE_NO_SWEEP
                       : te_choose_lane_loop(machine, kernel, row, loops, barred);
        variant |= (te_variant)loop << sweep * TE_LOOP_BITS;
        if (is_operand && loop != TE_NO_SWEEP) variant |= te_choose_skipping(kernel, row, loops, loop) << sweep;
    }
    if (suits_matrix_unit(machine, kernel, row, variant))
        return variant | TE_VARIANT_MATRIX_UNIT | (te_may_use_amx(machine) ? TE_VARIANT_AMX : 0);
    variant |= te_way_with_windows(machine, kernel, row, variant);
    return variant | (te_is_symmetric(kernel, row) ? TE_VARIANT_SYMMETRIC : 0);
}

static void name(const te_kernel *, te_variant variant, te_text *out) {
    int prologues = !te_is_plain_matrix(variant, 0) + !te_is_plain_matrix(variant, 1);
    const char *unit = variant & TE_VARIANT_AMX ? "AMX" : "dot-product";
    te_text_print(out, "%s tiles", variant & TE_VARIANT_MATRIX_UNIT ? unit : "register");
    if (variant & (TE_VARIANT_IN_RUNS | TE_VARIANT_LISTED)) {
        te_text_print(out, ", windows %s in place", variant & TE_VARIANT_LISTED ? "listed" : "read");
        prologues--;
    }
    if (prologues) te_text_print(out, ", %s computed while packing", prologues == 1 ? "one operand" : "both operands");
    if (variant & TE_VARIANT_SYMMETRIC) te_text_print(out, ", symmetric");
}

static void build(te_builder *builder) {
    static const char *const purposes[] = {"first operand", "second operand", "epilogue"};
    const te_kernel *kernel = builder->kernel;
    const te_instr *dot = &kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)];
    for (int which = 0; which <= TE_SWEEP_EPILOGUE; which++) {
        te_sweep sweep = {.purpose = purposes[which],
                          .loops = loops_of_sweep(kernel, which),
                          .prefetches = which != TE_SWEEP_EPILOGUE,
                          .skip = which == TE_SWEEP_EPILOGUE ? 0 : te_skip_of(builder->code->variant, which),
                          .lane_loop = te_lane_loop(builder->code->variant, which)};
        if (which == TE_SWEEP_EPILOGUE)
            te_add_store_sweep(builder, sweep);
        else if (te_is_plain_matrix(builder->code->variant, which))
            te_add_sweep(builder, sweep);
        else
            te_add_operand_sweep(builder, dot->arg[which], sweep);
    }
}

// The tiles read whole registers, and stray bits there could be slow denormals.
static void clear_last_register(const te_contraction_task *task, te_matrix packed, int64_t columns) {
    const te_contraction_sizes *sizes = &task->sizes;
    static const int64_t zeros[TE_CACHE_LINE / sizeof(int64_t)];
    if (columns % sizes->lanes == 0) return;
    te_copy_routine_for(task->job->machine, sizes->size)(te_submatrix(packed, 0, columns & -sizes->lanes, sizes->size),
                                                         (te_matrix){(void *)zeros, 0, 1}, task->product.depth,
                                                         sizes->lanes);
}

// A row of a panel that is one cache line is too little to call the copy routine for. Returns the columns that it took.
static int64_t copy_line_panels(const te_contraction_task *task, te_matrix from) {
    const te_product *product = &task->product;
    int64_t size = task->sizes.size, panels = product->columns / task->sizes.panel, pitch = from.row * size;
    if (from.column != 1 || task->sizes.panel * size != TE_CACHE_LINE) return 0;
    for (int64_t first = 0; first < product->depth; first += PACKED_ROWS / 2) {
        int64_t end = te_min64(first + PACKED_ROWS / 2, product->depth);
        for (int64_t panel = 0; panel < panels; panel++) {
            const char *source = (const char *)from.data + panel * TE_CACHE_LINE;
            char *target = task->worker->scratch + panel * product->right_panel * size;
            for (int64_t row = first; row < end; row++) {
                __builtin_prefetch((const void *)((intptr_t)source + (row + PACKED_ROWS / 2) * pitch), 0, 2);
                memcpy(target + row * TE_CACHE_LINE, source + row * pitch, TE_CACHE_LINE);
            }
        }
    }
    return panels * task->sizes.panel;
}

// Rows that lie along the panels are read a few at a time, all the way across.
static void copy_panels(const te_contraction_task *task, te_matrix from) {
    const te_product *product = &task->product;
    const te_contraction_sizes *sizes = &task->sizes;
    te_copy_routine *copy = te_copy_routine_for(task->job->machine, sizes->size);
    int64_t done = copy_line_panels(task, from);
    int64_t rows = from.column == 1 && product->columns - done > sizes->panel ? PACKED_ROWS : product->depth;
    for (int64_t row = 0; row < product->depth; row += rows) {
        te_matrix to = {task->worker->scratch + done / sizes->panel * product->right_panel * sizes->size,
                        product->right_step, 1};
        for (int64_t column = done; column < product->columns; column += sizes->panel) {
            copy(te_submatrix(to, row, 0, sizes->size), te_submatrix(from, row, column, sizes->size),
                 te_min64(rows, product->depth - row), te_min64(sizes->panel, product->columns - column));
            to = te_submatrix(to, 0, product->right_panel, sizes->size);
        }
    }
}

static void compute_panels(te_contraction_task *task, int which) {
    const te_contraction_sizes *sizes = &task->sizes;
    int loop = te_innermost(task->columns);
    int64_t start = task->box.start[loop];
    te_matrix to = {task->worker->scratch, task->product.right_step, 1};
    for (int64_t column = 0; column < task->product.columns; column += sizes->panel) {
        task->box.start[loop] = start + column;
        task->box.count[loop] = te_min64(sizes->panel, task->product.columns - column);
        te_sweep_matrix(task, which, te_operand_of(task, which), to, task->reduced, task->columns);
        to = te_submatrix(to, 0, task->product.right_panel, sizes->size);
    }
    task->box.start[loop] = start;
    task->box.count[loop] = task->product.columns;
}

// Only a last panel that ends within a register is packed, if several strips meet it or its last register is unsafe.
static void read_in_place(te_contraction_task *task, te_matrix right, int64_t name) {
    const te_contraction_sizes *sizes = &task->sizes;
    te_product *product = &task->product;
    product->right = right.data;
    product->right_step = right.row;
    product->right_panel = sizes->panel;
    if (product->columns % sizes->lanes == 0) return;
    if (te_block_count(task->job, task->rows) == 1 && te_can_read_registers(task->worker, sizes, &task->box)) return;
    int64_t columns = product->columns % sizes->panel;
    product->last_panel = (te_matrix){task->worker->scratch, sizes->panel, 1};
    if (task->worker->packed == name) return;
    task->worker->packed = name;
    clear_last_register(task, product->last_panel, columns);
    te_copy_routine_for(task->job->machine, sizes->size)(
        product->last_panel, te_submatrix(right, 0, product->columns - columns, sizes->size), product->depth, columns);
}

// Packs panel after panel or whole rows. `name` tells one block from another.
static void prepare_right(te_contraction_task *task, int64_t name) {
    const te_contraction_sizes *sizes = &task->sizes;
    te_product *product = &task->product;
    int which = task->job->contraction.right;
    product->depth = te_points(task->reduced, task->box.count);
    product->last_panel.data = nullptr;
    product->right_steps = nullptr;
    task->runs.count = 0;
    if (task->job->contraction.unit) {
        te_narrow_right(task, name);
        return;
    }
    if (task->job->contraction.reads_right_in_runs && te_find_runs(task->worker, sizes, &task->box, &task->runs)) {
        product->right_panel = sizes->panel;
        task->worker->packed = TE_NONE;
        return;
    }
    if (task->job->contraction.reads_right_in_place) {
        read_in_place(task, te_matrix_in_memory(task, te_operand_of(task, which), task->reduced, task->columns), name);
        return;
    }
    bool has_one_loop = product->columns == task->box.count[te_innermost(task->columns)];
    bool has_panels =
        !te_sweep_of(task, which)->ports.count || (has_one_loop && !task->job->contraction.packs_right_in_rows);
    product->right = task->worker->scratch;
    product->right_step =
        has_panels ? te_min64(sizes->panel, te_round_up(product->columns, sizes->lanes)) : sizes->pitch;
    product->right_panel = has_panels ? product->depth * sizes->panel : sizes->panel;
    if (task->worker->packed == name) return;
    task->worker->packed = name;
    te_matrix packed = {task->worker->scratch, product->right_step, 1};
    if (task->job->contraction.bridge) memset(packed.data, 0, (size_t)sizes->right_bytes);
    clear_last_register(task,
                        te_submatrix(packed, 0, product->columns / sizes->panel * product->right_panel, sizes->size),
                        product->columns % sizes->panel);
    if (!te_sweep_of(task, which)->ports.count)
        copy_panels(task, te_matrix_in_memory(task, te_operand_of(task, which), task->reduced, task->columns));
    else if (has_panels)
        compute_panels(task, which);
    else
        te_sweep_matrix(task, which, te_operand_of(task, which), packed, task->reduced, task->columns);
}

// The row-major position of the box's first point in the left operand.
static int64_t name_of_strip(const te_contraction_task *task) {
    int64_t name = 0;
    TE_EACH_BIT (loop, te_all_loops(task->job->kernel) & ~task->columns)
        name = name * task->job->row[loop] + task->box.start[loop];
    return name;
}

static void prepare_left(te_contraction_task *task) {
    int which = task->job->contraction.left;
    te_product *product = &task->product;
    te_matrix packed = te_packed_left(task);
    product->rows = te_points(task->rows, task->box.count);
    product->left = packed;
    if (task->job->contraction.lists_left) {
        te_list_left(task->worker, &task->sizes, &task->box, product);
        return;
    }
    if (te_sweep_of(task, which)->ports.count) {
        int64_t name = name_of_strip(task);
        if (task->worker->packed_left == name) return;
        task->worker->packed_left = name;
        if (task->job->contraction.unit)
            te_narrow_left(task);
        else
            te_sweep_matrix(task, which, te_operand_of(task, which), packed, task->rows, task->reduced);
        return;
    }
    te_matrix left = te_matrix_in_memory(task, te_operand_of(task, which), task->rows, task->reduced);
    if (task->job->contraction.reads_left_in_place)
        product->left = left;
    else
        te_copy_routine_for(task->job->machine, task->sizes.size)(packed, left, product->rows, product->depth);
}

// Each strip fetches its share of the right operand.
static te_region share_of_strip(const te_contraction_task *task, te_region all) {
    int loop = te_innermost(task->rows);
    int64_t first = all.runs * task->box.start[loop] / task->job->row[loop];
    int64_t end = all.runs * (task->box.start[loop] + task->box.count[loop]) / task->job->row[loop];
    return (te_region){all.data + first * all.stride_bytes, end - first, all.run_bytes, all.stride_bytes};
}

static void say_what_comes_next(te_contraction_task *task) {
    const te_contraction *plan = &task->job->contraction;
    int batch = te_batch_loop(task->job);
    te_region *next = task->product.next;
    next[0].runs = next[1].runs = 0;
    if (plan->prefetches_batch || plan->prefetches_left)
        next[0] = te_region_ahead(task, plan->left, plan->prefetches_batch ? batch : te_innermost(task->rows));
    if (plan->prefetches_batch || plan->prefetches_right)
        next[1] = share_of_strip(
            task, te_region_ahead(task, plan->right, plan->prefetches_batch ? batch : te_innermost(task->reduced)));
}

static te_matrix strip_of_sums(const te_contraction_task *task, int64_t strip) {
    const te_contraction_sizes *sizes = &task->sizes;
    return (te_matrix){task->worker->scratch + sizes->right_bytes + sizes->left_bytes + strip * sizes->strip_bytes,
                       sizes->pitch, 1};
}

// The layer of an operand that follows `steps`, whose rows are its steps of depth.
static te_region region_after(te_matrix steps, int64_t depth, int64_t width, int64_t size) {
    return (te_region){te_submatrix(steps, depth, 0, size).data, depth, width * size, steps.row * size};
}

static void ask_for_next_layer(const te_contraction_task *task, te_product *layer) {
    int64_t size = task->sizes.size;
    te_matrix left = {layer->left.data, layer->left.column, 1}, right = {(void *)layer->right, layer->right_step, 1};
    if (task->job->contraction.reads_left_in_place && layer->left.row == 1)
        layer->next[0] = region_after(left, layer->depth, layer->rows, size);
    layer->next[1] = share_of_strip(task, region_after(right, layer->depth, layer->columns, size));
}

// The sums wait in the first strip from one layer of the depth to the next, so their order stays the same.
static void multiply_in_layers(const te_contraction_task *task, te_multiply_routine *routine) {
    const te_product *whole = &task->product;
    int64_t size = task->sizes.size, count = te_divide_up(whole->depth, TE_LAYER_DEPTH);
    te_matrix waiting = strip_of_sums(task, 0);
    for (int64_t i = 0; i < count; i++) {
        int64_t first = whole->depth * i / count;
        te_product layer = *whole;
        layer.depth = whole->depth * (i + 1) / count - first;
        layer.left = te_submatrix(whole->left, 0, first, size);
        if (whole->left_steps) layer.left_steps += first;
        layer.right = (const char *)whole->right + first * whole->right_step * size;
        if (whole->last_panel.data) layer.last_panel = te_submatrix(whole->last_panel, first, 0, size);
        layer.begun = i > 0 ? waiting.data : nullptr;
        if (i + 1 < count) {
            layer.before = nullptr;
            layer.out = waiting.data;
            layer.out_row = waiting.row;
            layer.is_exact = false;
            layer.next[0].runs = layer.next[1].runs = 0;
        }
        if (task->job->contraction.prefetches_right) ask_for_next_layer(task, &layer);
        routine(&layer);
    }
}

static void multiply(te_contraction_task *task, const void *before, te_matrix out, bool is_exact) {
    task->product.is_exact = is_exact;
    say_what_comes_next(task);
    task->product.before = before;
    task->product.before_row = task->sizes.pitch;
    task->product.out = out.data;
    task->product.out_row = out.row;
    te_multiply_routine *routine = task->job->machine->isa->multiply[task->job->kernel->instrs[task->sizes.dot].type];
    if (task->job->contraction.unit)
        te_multiply_tiles(task);
    else if (task->runs.count)
        te_multiply_runs(routine, &task->product, &task->runs, task->sizes.size);
    else if (task->job->contraction.is_layered)
        multiply_in_layers(task, routine);
    else
        routine(&task->product);
}

static void finish_sums(te_contraction_task *task, te_matrix sums) {
    te_sweep_matrix(task, TE_SWEEP_EPILOGUE, task->sizes.dot, sums, task->rows, task->columns);
    if (task->job->contraction.is_mirrored) te_finish_mirrored(task, sums);
}

static void finish_strip(te_contraction_task *task, const void *before) {
    te_matrix out;
    if (!task->job->contraction.is_mirrored && te_find_plain_output(task, &out)) {
        multiply(task, before, out, true);
        return;
    }
    multiply(task, before, strip_of_sums(task, 0), false);
    finish_sums(task, strip_of_sums(task, 0));
}

// Makes the box, and the product, those of a strip. They follow each other, so a mirrored one only loses more columns.
// False if it has none.
static bool take_strip(te_contraction_task *task, int64_t strip) {
    te_box_select(&task->box, task->job, task->rows, strip);
    if (task->job->contraction.is_mirrored) {
        te_product *product = &task->product;
        int64_t columns = product->columns;
        if (!te_begin_at_diagonal(task)) return false;
        int64_t panels = (columns - product->columns) / task->sizes.panel;
        product->right = (const char *)product->right + panels * product->right_panel * task->sizes.size;
    }
    prepare_left(task);
    return true;
}

static void take_columns(te_contraction_task *task, int64_t result_block) {
    te_box_select(&task->box, task->job, task->job->kernel->loops[TE_LOOP_PARALLEL] | task->columns, result_block);
    task->product.columns = te_columns_of(task->job, task->box.count);
}

// Shared memory holds the sums of each strip of the result over each part of the depth.
static te_matrix shared_sums(const te_contraction_task *task, int64_t result_block, int64_t strip, int64_t part) {
    int64_t index = part * task->job->tasks[1] + result_block * task->job->contraction.strips_per_task + strip;
    return (te_matrix){task->job->shared + index * task->sizes.strip_bytes, task->sizes.pitch, 1};
}

// `part` is a group of rows; or a band, whose sums go to shared memory.
static void run_whole(te_contraction_task *task, int64_t result_block, int64_t part) {
    const te_job *job = task->job;
    int64_t blocks = te_block_count(job, task->reduced);
    int64_t strips = te_block_count(job, task->rows);
    int64_t group = job->crossed_bands ? 0 : part;
    int64_t first = strips * group / job->contraction.row_groups;
    int64_t end = strips * (group + 1) / job->contraction.row_groups;
    if (job->contraction.is_mirrored) {
        first = group * job->contraction.strips_per_task;
        end = te_min64(first + job->contraction.strips_per_task, strips);
    }
    for (int64_t block = 0; block < blocks; block++) {
        te_box_select(&task->box, job, task->reduced, block);
        if (block > 0 && job->contraction.is_mirrored) take_columns(task, result_block);
        prepare_right(task, result_block * blocks + block);
        for (int64_t strip = first; strip < end && take_strip(task, strip); strip++) {
            te_matrix waiting = strip_of_sums(task, blocks > 1 ? 1 + strip - first : 0);
            const void *before = block > 0 ? waiting.data : nullptr;
            if (block + 1 < blocks)
                multiply(task, before, waiting, false);
            else if (job->crossed_bands)
                multiply(task, before, shared_sums(task, result_block, strip, part), false);
            else
                finish_strip(task, before);
        }
    }
}

static void run_block(te_contraction_task *task, int64_t result_block, int64_t block) {
    te_box_select(&task->box, task->job, task->reduced, block);
    prepare_right(task, result_block * te_block_count(task->job, task->reduced) + block);
    for (int64_t strip = 0; strip < task->job->contraction.strips_per_task && take_strip(task, strip); strip++)
        multiply(task, nullptr, shared_sums(task, result_block, strip, block), false);
}

// Adds the blocks in the order that run_whole would.
static void add_blocks(te_contraction_task *task, int64_t result_block, int64_t strip) {
    const te_job *job = task->job;
    te_merge_routine *merge = job->machine->isa->merge[job->kernel->instrs[task->sizes.dot].type];
    te_box_select(&task->box, job, task->rows, strip);
    if (job->contraction.is_mirrored && !te_begin_at_diagonal(task)) return;
    te_matrix sums = shared_sums(task, result_block, strip, 0);
    int64_t count = te_points(task->rows, task->box.count) * sums.row;
    for (int64_t part = 1, parts = te_parts_of_depth(job); part < parts; part++)
        merge(TE_OP_ADD, sums.data, nullptr, shared_sums(task, result_block, strip, part).data, count);
    finish_sums(task, sums);
}

// A task's block of the result. Its `part` of that is a strip in the second phase; in the first, a part of the depth
// if that has any, and else a group of rows.
static int64_t locate(const te_job *job, int phase, int64_t index, int64_t *part) {
    const te_contraction *plan = &job->contraction;
    int64_t parts = phase == 1 ? plan->strips_per_task : te_parts_of_depth(job);
    if (parts == 0 && plan->is_mirrored) index = te_unfold_triangle(job, index);
    if (parts == 0) parts = plan->row_groups;
    bool goes_by_parts = plan->is_dealt_by_rows || (job->crossed_bands && phase == 0);
    int64_t inner = goes_by_parts ? job->tasks[0] / parts : parts;
    *part = goes_by_parts ? index / inner : index % inner;
    return goes_by_parts ? index % inner : index / inner;
}

static void run(const te_job *job, te_worker *worker, int phase, int64_t index) {
    const te_contraction *plan = &job->contraction;
    te_contraction_task task;
    task.job = job;
    task.worker = worker;
    task.sizes = te_contraction_measure(job);
    task.rows = plan->rows;
    task.columns = plan->columns;
    task.reduced = job->kernel->loops[TE_LOOP_REDUCED];
    int64_t part = 0, result_block = locate(job, phase, index, &part);
    take_columns(&task, result_block);
    task.product.begun = nullptr;
    task.product.left_rows = task.product.left_steps = nullptr;
    if (plan->is_series)
        te_run_series(&task);
    else
        (phase == 1 ? add_blocks : plan->is_split ? run_block : run_whole)(&task, result_block, part);
}

const te_skeleton te_contract_skeleton = {choose, name, build, te_contraction_plan, run, nullptr};
