// The map skeleton: a flat walk in packs or single elements, or square tiles where reads are transposed.
#include "backend_vk/shader.h"

enum { PACKED = TE_VK_OWN_BIT, TILED = TE_VK_OWN_BIT << 1 };
enum {
    SINGLE_ITEMS = 4,
    TILE = 32,
    TILE_GROUP = 128,
    TILE_ITEMS = TILE * TILE / TILE_GROUP,
    SHORTEST_TILED = 8, // below this extent most of a tile would idle
    SHORTEST_RAGGED = 16
};

static int inner_loop(const te_kernel *kernel) { return kernel->loop_count - 1; }

static bool is_transposed(const te_kernel *kernel, const te_instr *instr, int across) {
    if (instr->kind != TE_INSTR_LOAD || !te_vk_is_packed(kernel, instr, across)) return false;
    const te_access *access = &kernel->accesses[instr->slot];
    return te_has_bit(access->moves & ~access->unit, inner_loop(kernel));
}

// The loop along which most transposed loads are contiguous, or -1.
static int transposed_loop(const te_kernel *kernel) {
    int best = -1, most = 0;
    for (int loop = 0; loop < inner_loop(kernel); loop++) {
        int count = 0;
        for (int i = 0; i < kernel->instr_count; i++) count += is_transposed(kernel, &kernel->instrs[i], loop);
        if (count <= most) continue;
        best = loop;
        most = count;
    }
    return best;
}

// Enough for 16 bytes of the widest type.
static int packs_per_thread(const te_kernel *kernel) {
    int64_t widest = 1;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (te_vk_is_packed(kernel, instr, inner_loop(kernel)))
            widest = te_vk_max(widest, (int64_t)te_dtype_size((te_dtype)instr->type));
    }
    return (int)te_vk_pieces(4, widest);
}

static uint32_t choose(const te_vk_limits *limits, const te_launch *launch) {
    (void)limits;
    const te_kernel *kernel = launch->kernel;
    int inner = inner_loop(kernel), across = transposed_loop(kernel);
    if (across >= 0 && launch->rows[inner] >= SHORTEST_TILED && launch->rows[across] >= SHORTEST_TILED) return TILED;
    bool fills_packs = inner == 0 || launch->rows[inner] >= SHORTEST_RAGGED || te_vk_packs_are_whole(launch, inner);
    return fills_packs && te_vk_packs_are_aligned(launch, inner) ? PACKED : 0;
}

static void name(const te_vk_form *form, te_text *out) {
    if (form->variant & TILED)
        te_text_print(out, "%dx%d tiles for transposed reads", TILE, TILE);
    else
        te_text_print(out, form->variant & PACKED ? "vectors of 4" : "single elements (slower: rows are not aligned)");
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    const te_kernel *kernel = form->kernel;
    int inner = inner_loop(kernel);
    int64_t outer = te_points(te_bits_below(inner), row);
    out->step_count = 1;
    if (form->variant & TILED) {
        int64_t across = row[transposed_loop(kernel)];
        out->groups[0] = outer / across * te_vk_pieces(across, TILE) * te_vk_pieces(row[inner], TILE);
    } else if (form->variant & PACKED) {
        int64_t packs = outer * te_vk_pieces(row[inner], TE_VK_PACK);
        out->groups[0] = te_vk_pieces(packs, TE_VK_GROUP * packs_per_thread(kernel));
    } else {
        out->groups[0] = te_vk_pieces(outer * row[inner], TE_VK_GROUP * SINGLE_ITEMS);
    }
}

static void hoist_invariants(te_vk_shader *shader) {
    te_vk_want_stores(shader, 0, false);
    te_vk_hoist(shader, shader->kernel->loops[TE_LOOP_PARALLEL]);
}

static void emit_flat(te_vk_shader *shader) {
    int inner = inner_loop(shader->kernel);
    te_vk_visit visit = {.items = SINGLE_ITEMS, .lanes = 1};
    visit.spans[0] = (te_vk_span){.loops = te_bits_below(inner + 1), .position = "first + item * GROUP"};
    te_vk_begin_main(shader, TE_VK_GROUP);
    if (shader->form.variant & PACKED) {
        visit = (te_vk_visit){packs_per_thread(shader->kernel), TE_VK_PACK, .aligned = true, .ragged = true};
        visit.spans[0] = (te_vk_span){.loops = te_bit(inner), .position = "(first + item * GROUP) * 4"};
        if (inner > 0) {
            te_vk_line(shader, "const index packs = pieces(n%d, 4);", inner);
            visit.spans[0].position = "modulo(first + item * GROUP, packs) * 4";
            visit.spans[1] = (te_vk_span){te_bits_below(inner), .position = "over(first + item * GROUP, packs)"};
        }
    }
    te_vk_line(shader, "const index first = group * (GROUP * %d) + thread;", visit.items);
    hoist_invariants(shader);
    te_vk_visit_stores(shader, &visit);
}

// Lists the transposed loads, as many as shared memory has tiles for. The rest are read where they lie.
static int list_tiled_loads(const te_kernel *kernel, int across, int loads[]) {
    size_t room = TE_VK_SHARED_BYTES;
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        size_t bytes = (size_t)TILE * (TILE + 1) * (te_dtype_size(te_held_type(kernel, i)) == 8 ? 8 : 4);
        if (!is_transposed(kernel, &kernel->instrs[i], across) || bytes > room) continue;
        room -= bytes;
        loads[count++] = i;
    }
    return count;
}

static void emit_tiled(te_vk_shader *shader) {
    int inner = inner_loop(shader->kernel), across = transposed_loop(shader->kernel);
    if (across < 0) return; // no such kernel gets this variant
    int loads[TE_VK_SHARED_BYTES / (TILE * TILE * 4)];
    int count = list_tiled_loads(shader->kernel, across, loads);
    te_vk_line(shader, "#define TILE %d\n#define FAST (thread %% TILE)", TILE);
    te_vk_line(shader, "#define SLOW (thread / TILE + item * (GROUP / TILE))");
    for (int i = 0; i < count; i++)
        te_vk_line(shader, "shared %s tile%d[TILE][TILE + 1];", te_vk_type(shader, loads[i]), loads[i]);
    te_vk_begin_main(shader, TILE_GROUP);
    te_vk_line(shader, "const index columns = pieces(n%d, TILE), rows = pieces(n%d, TILE);", inner, across);
    te_vk_line(shader, "const index column = modulo(group, columns) * TILE;");
    te_vk_line(shader, "const index row = modulo(over(group, columns), rows) * TILE;");
    te_vk_locate(shader, te_bits_below(inner) & ~te_bit(across), "over(group, columns * rows)");

    te_vk_visit read = {TILE_ITEMS, 1, .unguarded = true};
    read.spans[0] = (te_vk_span){te_bit(across), .position = "row + FAST"};
    read.spans[1] = (te_vk_span){te_bit(inner), .position = "column + SLOW"};
    for (int i = 0; i < count; i++) te_vk_want(shader, loads[i]);
    te_vk_enter(shader, &read, -1);
    for (int i = 0; i < count; i++) te_vk_line(shader, "tile%d[SLOW][FAST] = v%d;", loads[i], loads[i]);
    te_vk_leave(shader, &read);
    te_vk_line(shader, "barrier();");

    te_vk_visit write = {TILE_ITEMS, 1, .spans = {{te_bit(inner), .position = "column + FAST"}}};
    write.spans[1] = (te_vk_span){te_bit(across), .position = "row + SLOW"};
    for (int i = 0; i < count; i++) te_vk_declare_array(shader, &write, loads[i]);
    te_vk_unrolled(shader, "item", TILE_ITEMS);
    for (int i = 0; i < count; i++) te_vk_line(shader, "x%d[item] = tile%d[FAST][SLOW];", loads[i], loads[i]);
    te_vk_close(shader);
    hoist_invariants(shader);
    te_vk_visit_stores(shader, &write);
}

static void emit(te_vk_shader *shader) {
    if (shader->form.variant & TILED)
        emit_tiled(shader);
    else
        emit_flat(shader);
}

const te_vk_skeleton te_vk_map = {.choose = choose, .name = name, .schedule = schedule, .emit = emit};
