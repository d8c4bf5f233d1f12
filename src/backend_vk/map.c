// The map skeleton: a walk, or square tiles where reads are transposed.
#include "backend_vk/walk.h"

enum { TILED = TE_VK_OWN_BIT, LARGE = TE_VK_OWN_BIT << 1, GAIT_UNIT = TE_VK_OWN_BIT << 2 };
enum {
    SMALL_TILE = 32,
    LARGE_TILE = 64,
    MOST_TILES = TE_VK_SHARED_BYTES / (SMALL_TILE * SMALL_TILE * 4),
    SHORTEST_TILED = 8, // below this extent most of a tile would idle
    SHORTEST_IN_LARGE_TILES = 1024
};

static te_vk_gait gait_of(const te_vk_form *form) { return (te_vk_gait)(form->variant / GAIT_UNIT); }
static int tile_of(const te_vk_form *form) { return form->variant & LARGE ? LARGE_TILE : SMALL_TILE; }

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

// Lists the transposed loads, as many as shared memory has tiles for. The rest are read where they lie.
static int list_tiled_loads(const te_kernel *kernel, int across, int tile, int loads[MOST_TILES]) {
    size_t room = TE_VK_SHARED_BYTES;
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        size_t bytes = (size_t)(tile * (tile + 1)) * (te_dtype_size(te_held_type(kernel, i)) == 8 ? 8 : 4);
        if (!is_transposed(kernel, &kernel->instrs[i], across) || bytes > room) continue;
        room -= bytes;
        loads[count++] = i;
    }
    return count;
}

static uint32_t choose(const te_vk_limits *, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    int across = transposed_loop(kernel), loads[MOST_TILES];
    int64_t shorter = across < 0 ? 0 : te_min64(launch->rows[inner_loop(kernel)], launch->rows[across]);
    if (shorter < SHORTEST_TILED) return te_vk_choose_gait(launch) * GAIT_UNIT;
    bool is_large = shorter >= SHORTEST_IN_LARGE_TILES && list_tiled_loads(kernel, across, LARGE_TILE, loads) ==
                                                              list_tiled_loads(kernel, across, SMALL_TILE, loads);
    return is_large ? TILED | LARGE : TILED;
}

static void name(const te_vk_form *form, te_text *out) {
    if (form->variant & TILED)
        te_text_print(out, "%dx%d tiles for transposed reads", tile_of(form), tile_of(form));
    else
        te_text_print(out, "%s", te_vk_gait_name(form->kernel, gait_of(form)));
}

static void schedule(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    const te_kernel *kernel = form->kernel;
    int inner = inner_loop(kernel);
    int64_t outer = te_points(te_bits_below(inner), row);
    out->step_count = 1;
    if (form->variant & TILED) {
        int64_t across = row[transposed_loop(kernel)];
        out->groups[0] = outer / across * te_divide_up(across, tile_of(form)) * te_divide_up(row[inner], tile_of(form));
    } else {
        out->groups[0] = te_vk_walk_groups(kernel, gait_of(form), row);
    }
}

static void hoist_invariants(te_vk_shader *shader) {
    te_vk_want_stores(shader, 0, false);
    te_vk_hoist(shader, shader->kernel->loops[TE_LOOP_PARALLEL]);
}

static void emit_flat(te_vk_shader *shader) {
    te_vk_visit visit = te_vk_begin_walk(shader, gait_of(&shader->form));
    hoist_invariants(shader);
    te_vk_visit_stores(shader, &visit);
}

static void emit_tiled(te_vk_shader *shader) {
    int inner = inner_loop(shader->kernel), across = transposed_loop(shader->kernel);
    if (across < 0) return; // no such kernel gets this variant
    int loads[MOST_TILES], tile = tile_of(&shader->form), items = tile * tile / TE_VK_GROUP;
    int count = list_tiled_loads(shader->kernel, across, tile, loads);
    te_vk_line(shader, "#define TILE %d\n#define FAST (thread %% TILE)", tile);
    te_vk_line(shader, "#define SLOW (thread / TILE + item * (GROUP / TILE))");
    for (int i = 0; i < count; i++)
        te_vk_line(shader, "shared %s tile%d[TILE][TILE + 1];", te_vk_type(shader, loads[i]), loads[i]);
    te_vk_begin_main(shader, TE_VK_GROUP);
    te_vk_line(shader, "const index columns = pieces(n%d, TILE), rows = pieces(n%d, TILE);", inner, across);
    te_vk_line(shader, "const index column = modulo(group, columns) * TILE;");
    te_vk_line(shader, "const index row = modulo(over(group, columns), rows) * TILE;");
    te_vk_locate(shader, te_bits_below(inner) & ~te_bit(across), "over(group, columns * rows)");

    te_vk_visit read = {items, 1, .unguarded = true};
    read.spans[0] = (te_vk_span){te_bit(across), .position = "row + FAST"};
    read.spans[1] = (te_vk_span){te_bit(inner), .position = "column + SLOW"};
    for (int i = 0; i < count; i++) te_vk_want(shader, loads[i]);
    te_vk_enter(shader, &read, -1);
    for (int i = 0; i < count; i++) te_vk_line(shader, "tile%d[SLOW][FAST] = v%d;", loads[i], loads[i]);
    te_vk_leave(shader, &read);
    te_vk_line(shader, "barrier();");

    te_vk_visit write = {items, 1, .spans = {{te_bit(inner), .position = "column + FAST"}}};
    write.spans[1] = (te_vk_span){te_bit(across), .position = "row + SLOW"};
    for (int i = 0; i < count; i++) te_vk_declare_array(shader, &write, loads[i]);
    te_vk_unrolled(shader, "item", items);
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

const te_vk_skeleton te_vk_map = {.streams = true, .choose = choose, .name = name, .schedule = schedule, .emit = emit};
