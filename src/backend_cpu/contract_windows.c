// Operands that the register tiles read where they lie, although their loops do not merge: above all the windows of a
// convolution, which packing would copy once for each element of a filter. The tiles get a table of where each step of
// depth begins.
//
// Of a right operand they take one run of the innermost loop of columns at a time. The short rows of an image would
// fill neither their registers nor a tile, so those are *bridged*: taken as one run, whose sums in the gaps go unused.
// A left one is read element by element, so its rows are *listed* too, and may have any strides.
#include "backend_cpu/contract.h"
#include "kernel/offsets.h"

static const te_instr *operand_load(const te_job *job, int which) {
    const te_kernel *kernel = job->kernel;
    return &kernel->instrs[kernel->instrs[te_kernel_find(kernel, TE_INSTR_DOT)].arg[which]];
}

// The stride is at most a panel, so that no block of columns cuts a run.
int64_t te_bridge_for(const te_job *job, int which, const te_contraction_sizes *sizes) {
    unsigned columns = job->kernel->loops[which ? TE_LOOP_COLUMN : TE_LOOP_ROW];
    int inner = te_innermost(columns), outer = te_last_bit(columns & ~te_bit(inner));
    if (outer < 0) return 0;
    int64_t length = job->row[inner];
    int64_t stride = te_stride(&job->kernel->accesses[operand_load(job, which)->slot], outer, job->row);
    if (stride <= length || stride > sizes->panel) return 0;
    int64_t read = te_round_up((job->row[outer] - 1) * stride + length, sizes->lanes);
    return 3 * read <= 4 * job->row[outer] * length ? stride : 0;
}

static bool is_bare_load(const te_job *job, int which) {
    const te_instr *load = operand_load(job, which);
    return !te_is_plain_matrix(job->code->variant, which) && te_is_plain_load(load) &&
           load->type == job->kernel->instrs[te_kernel_find(job->kernel, TE_INSTR_DOT)].type;
}

// Windows that do not overlap come from memory once, and packing prefetches them better.
bool te_can_list(const te_job *job, int which) {
    if (!is_bare_load(job, which)) return false;
    const te_access *access = &job->kernel->accesses[operand_load(job, which)->slot];
    te_range along = te_span_of(access, access->moves, job->row);
    int64_t span = 1 + along.most - along.least;
    return span + span / 2 < te_points(access->moves, job->row);
}

// A run is read in whole registers, of which at most a quarter may go to waste.
bool te_has_runs(const te_job *job, int which, const te_contraction_sizes *sizes) {
    const te_kernel *kernel = job->kernel;
    const te_instr *load = operand_load(job, which);
    int loop = te_innermost(kernel->loops[which ? TE_LOOP_COLUMN : TE_LOOP_ROW]);
    return is_bare_load(job, which) && te_has_bit(kernel->accesses[load->slot].unit, loop) &&
           (3 * te_round_up(job->row[loop], sizes->lanes) <= 4 * job->row[loop] || te_bridge_for(job, which, sizes));
}

int64_t te_lanes_of_runs(const te_job *job, int which, const te_contraction_sizes *sizes) {
    unsigned columns = job->kernel->loops[which ? TE_LOOP_COLUMN : TE_LOOP_ROW];
    int inner = te_innermost(columns);
    unsigned others = columns & ~te_bit(inner);
    int64_t bridge = te_bridge_for(job, which, sizes), rows = bridge ? job->row[te_innermost(others)] : 1;
    return te_points(others, job->row) / rows * te_round_up((rows - 1) * bridge + job->row[inner], sizes->lanes);
}

// How many elements the furthest of so many points lies past the first.
static int64_t reach(const te_view *view, const int64_t *count, unsigned loops) {
    int64_t offset = 0;
    TE_EACH_BIT (loop, loops) offset += te_max64(view->stride[loop], 0) * (count[loop] - 1);
    return offset;
}

// Whether a whole page may lie between two of the view's elements. In wrapped memory it need not be readable.
static bool may_skip_a_page(const te_view *view, const int64_t *count, unsigned loops, int64_t size) {
    int64_t span = 1;
    while (loops) {
        int nearest = te_first_bit(loops);
        TE_EACH_BIT (loop, loops)
            if (llabs(view->stride[loop]) < llabs(view->stride[nearest])) nearest = loop;
        int64_t step = llabs(view->stride[nearest]);
        if (count[nearest] > 1 && (step - span) * size >= TE_PAGE) return true;
        span += step * (count[nearest] - 1);
        loops &= ~te_bit(nearest);
    }
    return false;
}

// Of each of the box's points along `loops` from its first, with the innermost loop fastest.
static void list_offsets(int64_t *offsets, const te_view *view, const te_box *box, unsigned loops) {
    int64_t known = 1;
    offsets[0] = 0;
    for (int loop = te_last_bit(loops); loop >= 0; loop = te_last_bit(loops & te_bits_below(loop))) {
        for (int64_t i = known; i < known * box->count[loop]; i++) offsets[i] = offsets[i - known] + view->stride[loop];
        known *= box->count[loop];
    }
}

// The innermost loop of columns and, over a bridge, the next.
static unsigned loops_of_run(const te_job *job) {
    unsigned columns = job->contraction.columns, inner = te_bit(te_innermost(columns));
    return job->contraction.bridge ? inner | te_bit(te_innermost(columns & ~inner)) : inner;
}

static int64_t length_of_run(const te_view *view, const te_job *job, const te_box *box) {
    return reach(view, box->count, loops_of_run(job)) + 1;
}

bool te_can_read_registers(const te_worker *worker, const te_contraction_sizes *sizes, const te_box *box) {
    const te_job *job = worker->job;
    const te_view *view = &worker->accesses[operand_load(job, job->contraction.right)->slot];
    unsigned loops = te_all_loops(job->kernel) & ~job->contraction.rows;
    int64_t length = length_of_run(view, job, box);
    int64_t beyond = te_round_up(length, sizes->lanes) - length;
    if (beyond == 0) return true;
    int64_t last = te_view_at(view, box->start, loops, 1) - view->address + reach(view, box->count, loops);
    return last + beyond <= reach(view, job->row, loops) && !may_skip_a_page(view, job->row, loops, sizes->size);
}

bool te_find_runs(const te_worker *worker, const te_contraction_sizes *sizes, const te_box *box, te_runs *runs) {
    const te_job *job = worker->job;
    const te_view *view = &worker->accesses[operand_load(job, job->contraction.right)->slot];
    unsigned columns = job->contraction.columns, reduced = job->kernel->loops[TE_LOOP_REDUCED];
    unsigned loops = job->kernel->loops[TE_LOOP_PARALLEL] | columns | reduced;
    unsigned between = columns & ~loops_of_run(job);
    if (!te_can_read_registers(worker, sizes, box)) return false;
    int64_t *steps = (int64_t *)worker->scratch, *starts = steps + sizes->depth;
    list_offsets(steps, view, box, reduced);
    list_offsets(starts, view, box, between);
    int64_t count = te_points(between, box->count);
    *runs = (te_runs){(const char *)te_view_at(view, box->start, loops, sizes->size),
                      steps,
                      starts,
                      count,
                      length_of_run(view, job, box),
                      te_columns_of(job, box->count) / count};
    return true;
}

void te_multiply_runs(te_multiply_routine *multiply, const te_product *whole, const te_runs *runs, int64_t size) {
    te_product part = *whole;
    part.right_steps = runs->steps;
    part.columns = runs->length;
    part.is_exact = true;
    for (int64_t run = 0; run < runs->count; run++) {
        part.right = runs->data + runs->starts[run] * size;
        part.out = (char *)whole->out + run * runs->pitch * size;
        if (whole->before) part.before = (const char *)whole->before + run * runs->pitch * size;
        multiply(&part);
        part.next[0].runs = part.next[1].runs = 0;
    }
}

// The strips of one block of the depth share its steps.
void te_list_left(te_worker *worker, const te_contraction_sizes *sizes, const te_box *box, te_product *product) {
    const te_job *job = worker->job;
    const te_view *view = &worker->accesses[operand_load(job, job->contraction.left)->slot];
    unsigned rows = job->contraction.rows, reduced = job->kernel->loops[TE_LOOP_REDUCED];
    int64_t *steps = (int64_t *)(worker->scratch + sizes->right_bytes), *starts = steps + sizes->depth;
    int64_t name = 0;
    TE_EACH_BIT (loop, reduced) name = name * job->row[loop] + box->start[loop];
    if (worker->packed_left != name) list_offsets(steps, view, box, reduced);
    worker->packed_left = name;
    list_offsets(starts, view, box, rows);
    int64_t first = te_view_at(view, box->start, job->kernel->loops[TE_LOOP_PARALLEL] | rows | reduced, sizes->size);
    product->left = (te_matrix){(void *)first, 1, 0};
    product->left_rows = starts;
    product->left_steps = steps;
}
