#include "backend_vk/tiling.h"

#include "backend_vk/matrices.h"
#include "base/alloc.h"

enum {
    PACKS_LEFT = TE_VK_TILING_BIT,
    PACKS_RIGHT = TE_VK_TILING_BIT << 1,
    PACKS_RESULTS = TE_VK_TILING_BIT << 2,
    PACKS_ALL = PACKS_LEFT | PACKS_RIGHT | PACKS_RESULTS,
    SHIFTS = TE_VK_TILING_BIT << 3,
    SIZE_UNIT = TE_VK_TILING_BIT << 4
};
enum {
    BUSY_GROUPS = 256,      // keep a large GPU busy
    ENOUGH_GROUPS = 96,     // do so nearly, so that a second step would cost more than it saves
    STREAMING_GROUPS = 512, // have enough loads under way to keep the memory busy
    EVEN_GROUPS = 2048,     // are so many that it matters little how well they fill their last wave
    GREAT_DEPTH = 4096,     // repays a second step even so; where copied operands feed tensor cores, only in each piece
    DEEP_PIECE = 1024,      // is the least that such a depth is cut into
    THIN = 32,              // rows or columns leave little to do but to stream the other operand
    UNSPLIT_SLICES = 8,     // cost no more than a second step
    FEWEST_SLICES = 2,      // that a piece is worth
    LARGE_DEPTH = 256,      // below which a large tile spends too long on its epilogue
    COSTLY_COLUMNS = 16,    // in operations on a result and a right operand
    SHALLOW_DEPTH = 32,
    COPIED_DEEPENING = 2, // of slices on tensor cores, if copied operands leave the registers for it
    ROOMY_BYTES = 49152,  // of shared memory
    BANK_RUN = 8,         // of invocations whose stores down a plain slice go to different banks
    // Bounds the error of a running sum, and keeps loops short: lavapipe silently ends them at 65,535 iterations.
    LONGEST_PIECE = 32768
};

typedef enum {
    LARGE,
    LARGE_64, // for 64-bit sums
    OBLONG,
    CROWDED, // a medium tile with twice the invocations, where much work is fused with a shallow product
    MEDIUM,
    TALL,
    FLAT,
    SMALL,
    TINY,
    TALL_STRIP,
    FLAT_STRIP,
    SHALLOW
} tile_size;

// With 64-bit sums a slice is half as deep.
// clang-format off
static const te_vk_tiling plain_tilings[] = {
    [LARGE] =      {128, 128,   8, 16, 8,  1, .splits = false},
    [LARGE_64] =   {128, 128,  16,  8, 8,  1, .splits = false},
    [OBLONG] =     { 64, 128,  16,  8, 8,  1, .splits = false},
    [CROWDED] =    { 64,  64,  16,  4, 4,  1, .splits = true},
    [MEDIUM] =     { 64,  64,  16,  8, 4,  1, .splits = true},
    [TALL] =       {128,  32,  16,  8, 4,  1, .splits = true},
    [FLAT] =       { 32, 128,  16,  8, 4,  1, .splits = true},
    [SMALL] =      { 32,  32,  64,  4, 4,  4, .splits = true},
    [TINY] =       { 16,  16, 128,  4, 4, 16, .splits = true},
    [TALL_STRIP] = {128,  16,  16,  4, 4,  1, .splits = true},
    [FLAT_STRIP] = { 16, 128,  16,  4, 4,  1, .splits = true},
    [SHALLOW] =    { 16,  16,  16,  4, 4,  2, .splits = true}};
// clang-format on

// Counted in matrices of the device's shape.
static const te_vk_tiling matrix_tilings[] = {[LARGE] = {8, 8, 2, 4, 4, 1, .splits = false},
                                              [MEDIUM] = {4, 4, 2, 2, 2, 1, .splits = true},
                                              [FLAT] = {2, 4, 4, 1, 2, 1, .splits = true}};

// Such a device also has the registers for 128 sums an invocation.
static bool is_roomy(const te_vk_limits *limits) {
    return limits->shared_bytes >= ROOMY_BYTES && limits->subgroup_size >= 32;
}

static bool copies_both(const te_kernel *kernel) { return te_vk_is_copied(kernel, 0) && te_vk_is_copied(kernel, 1); }

static void fit_to_matrices(const te_vk_form *form, te_vk_tiling *tile) {
    te_vk_matrix_shape shape = form->limits->matrices[te_vk_operand_type(form->kernel)];
    bool copied = tile->packs_results && copies_both(form->kernel);
    tile->rows *= shape.side;
    tile->columns *= shape.side;
    tile->depth *= shape.depth * (copied && is_roomy(form->limits) ? COPIED_DEEPENING : 1);
    tile->own_rows *= shape.side;
    tile->own_columns *= shape.side;
    tile->group_size *= form->limits->subgroup_size;
    tile->longest_run = tile->group_size;
}

static tile_size size_of(const te_vk_form *form) { return (tile_size)(form->variant / SIZE_UNIT); }

te_vk_tiling te_vk_tiling_of(const te_vk_form *form) {
    te_vk_tiling tile = (form->variant & TE_VK_ON_MATRICES ? matrix_tilings : plain_tilings)[size_of(form)];
    tile.packs[0] = form->variant & PACKS_LEFT;
    tile.packs[1] = form->variant & PACKS_RIGHT;
    tile.packs_results = form->variant & PACKS_RESULTS;
    tile.shifts = form->variant & SHIFTS;
    tile.group_size = tile.rows / tile.own_rows * (tile.columns / tile.own_columns) * tile.layers;
    tile.longest_run = BANK_RUN;
    if (te_vk_sum_size(form->kernel) == 8) tile.depth /= 2;
    if (form->variant & TE_VK_ON_MATRICES) fit_to_matrices(form, &tile);
    return tile;
}

static int64_t count_tiles(const te_kernel *kernel, const te_vk_tiling *tile, const int64_t *row) {
    return te_points(kernel->loops[TE_LOOP_PARALLEL], row) *
           te_divide_up(te_points(kernel->loops[TE_LOOP_ROW], row), tile->rows) *
           te_divide_up(te_points(kernel->loops[TE_LOOP_COLUMN], row), tile->columns);
}

bool te_vk_lies_along_depth(const te_kernel *kernel, te_loop_role role) {
    int votes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != TE_INSTR_LOAD) continue;
        const te_access *access = &kernel->accesses[kernel->instrs[i].slot];
        if (!(kernel->instrs[i].varies & kernel->loops[role]) || !(access->moves & kernel->loops[TE_LOOP_REDUCED]))
            continue;
        votes += (int)te_has_bit(access->unit, te_inner_loop(kernel, TE_LOOP_REDUCED)) -
                 (int)te_has_bit(access->unit, te_inner_loop(kernel, role));
    }
    return votes > 0;
}

// The loop along which neighbouring invocations load an operand.
static int loaded_loop(const te_kernel *kernel, int side) {
    te_loop_role role = te_vk_role_of(side);
    return te_inner_loop(kernel, te_vk_lies_along_depth(kernel, role) ? TE_LOOP_REDUCED : role);
}

bool te_vk_is_copied(const te_kernel *kernel, int side) {
    int operand = kernel->instrs[te_vk_dot(kernel)].arg[side];
    return te_vk_can_copy_runs(kernel, operand, te_vk_operand_type(kernel), loaded_loop(kernel, side));
}

static bool packs(const te_launch *launch, int loop) {
    return te_vk_packs_are_whole(launch, loop) && te_vk_packs_are_aligned(launch, loop);
}

static bool operand_packs(const te_launch *launch, int side, bool on_matrices) {
    const te_kernel *kernel = launch->kernel;
    int loop = loaded_loop(kernel, side);
    if (!packs(launch, loop)) return false;
    if (!on_matrices || !te_vk_is_copied(kernel, side)) return true;
    return te_vk_runs_are_whole(launch, kernel->instrs[te_vk_dot(kernel)].arg[side], loop);
}

// Medium plain tiles are nearly as fast, unless elements move one by one.
static bool suits_large_tiles(const te_vk_limits *limits, const te_kernel *kernel, const int64_t *row,
                              bool on_matrices) {
    int64_t tiles = count_tiles(kernel, &plain_tilings[LARGE], row),
            depth = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    if (10 * tiles > 3 * count_tiles(kernel, &plain_tilings[MEDIUM], row) || depth > LONGEST_PIECE) return false;
    if (on_matrices) return tiles >= BUSY_GROUPS && depth >= LARGE_DEPTH;
    bool is_ragged = row[te_inner_loop(kernel, TE_LOOP_COLUMN)] % TE_VK_PACK != 0;
    return is_roomy(limits) && te_vk_sum_size(kernel) == 4 && tiles >= (is_ragged ? 2 : 3) * BUSY_GROUPS &&
           depth >= (is_ragged ? LARGE_DEPTH / 4 : LARGE_DEPTH);
}

// An operand whose side or depth has several loops, such as a convolution's, costs more to address than to load.
static bool has_plain_operands(const te_kernel *kernel) {
    return te_bit_count(kernel->loops[TE_LOOP_ROW] | kernel->loops[TE_LOOP_COLUMN] | kernel->loops[TE_LOOP_REDUCED]) ==
           3;
}

// Whether tiles of twice the size cover the result with little more waste.
static bool pairs_up(const te_kernel *kernel, const int64_t *row, tile_size pair, tile_size single) {
    return 20 * count_tiles(kernel, &plain_tilings[pair], row) <= 11 * count_tiles(kernel, &plain_tilings[single], row);
}

// They serve where large tiles are too few to fill the last wave well, or have sums too wide for the registers.
static bool suits_oblong_tiles(const te_vk_limits *limits, const te_kernel *kernel, const int64_t *row) {
    if (!is_roomy(limits) || !has_plain_operands(kernel)) return false;
    if (te_points(kernel->loops[TE_LOOP_ROW], row) <= THIN) return false;
    if (te_vk_sum_size(kernel) == 4 && count_tiles(kernel, &plain_tilings[LARGE], row) >= 3 * BUSY_GROUPS) return false;
    int64_t tiles = count_tiles(kernel, &plain_tilings[OBLONG], row),
            depth = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    return tiles >= 2 * BUSY_GROUPS && depth >= LARGE_DEPTH && depth <= LONGEST_PIECE &&
           pairs_up(kernel, row, OBLONG, MEDIUM);
}

// Whether a thin product has enough work for these tiles to stream it, if need be in pieces.
static bool can_stream(const te_kernel *kernel, const int64_t *row, int64_t tiles) {
    int64_t width = te_min64(te_points(kernel->loops[TE_LOOP_ROW], row), te_points(kernel->loops[TE_LOOP_COLUMN], row));
    int64_t pieces = te_max64(1, te_points(kernel->loops[TE_LOOP_REDUCED], row) / LARGE_DEPTH);
    return width <= THIN && tiles * pieces >= STREAMING_GROUPS;
}

// A narrow tile must span the result's narrow side, and be well filled along the other. If the streamed operand has
// long lines along the depth, deeper slices read it better.
static bool suits_narrow_tiles(const te_kernel *kernel, const int64_t *row, const te_vk_tiling *tile) {
    int streamed_side = tile->columns > tile->rows ? 1 : 0;
    int64_t width = te_points(kernel->loops[te_vk_role_of(1 - streamed_side)], row);
    int64_t length = te_points(kernel->loops[te_vk_role_of(streamed_side)], row);
    if (te_points(kernel->loops[TE_LOOP_REDUCED], row) >= 2 * LARGE_DEPTH &&
        te_vk_lies_along_depth(kernel, te_vk_role_of(streamed_side)))
        return false;
    return width <= te_min64(tile->rows, tile->columns) &&
           4 * length >= 3 * te_round_up(length, te_max64(tile->rows, tile->columns)) &&
           can_stream(kernel, row, count_tiles(kernel, tile, row));
}

static bool suits_crowded_tiles(const te_kernel *kernel, int64_t depth) {
    return depth <= LARGE_DEPTH && te_vk_sum_size(kernel) == 4 &&
           te_kernel_cost(kernel, kernel->loops[TE_LOOP_COLUMN]) >= COSTLY_COLUMNS;
}

// The largest tile that the result fills well and has enough of, if need be by splitting a great depth.
static tile_size choose_splitting_size(const te_kernel *kernel, const int64_t *row) {
    int64_t depth = te_points(kernel->loops[TE_LOOP_REDUCED], row);
    int64_t tall = count_tiles(kernel, &plain_tilings[TALL], row),
            flat = count_tiles(kernel, &plain_tilings[FLAT], row);
    int64_t medium = count_tiles(kernel, &plain_tilings[MEDIUM], row);
    int64_t small = count_tiles(kernel, &plain_tilings[SMALL], row);
    int64_t enough = te_divide_up(ENOUGH_GROUPS, te_divide_up(depth, 2 * LARGE_DEPTH));
    int64_t narrow = te_min64(tall, flat); // each as large as a medium tile
    if (narrow >= BUSY_GROUPS && 5 * narrow <= 4 * medium && 3 * narrow < small) return tall <= flat ? TALL : FLAT;
    if (medium >= enough && 2 * medium < small) return suits_crowded_tiles(kernel, depth) ? CROWDED : MEDIUM;
    if (depth <= SHALLOW_DEPTH) return SHALLOW;
    return small >= enough && 2 * small < count_tiles(kernel, &plain_tilings[TINY], row) ? SMALL : TINY;
}

static tile_size choose_plain_size(const te_vk_limits *limits, const te_kernel *kernel, const int64_t *row) {
    static const tile_size narrow[] = {TALL_STRIP, FLAT_STRIP, TALL, FLAT};
    for (size_t i = 0; i < TE_COUNT_OF(narrow); i++)
        if (suits_narrow_tiles(kernel, row, &plain_tilings[narrow[i]])) return narrow[i];
    if (suits_oblong_tiles(limits, kernel, row))
        return te_vk_sum_size(kernel) == 8 && pairs_up(kernel, row, LARGE_64, OBLONG) ? LARGE_64 : OBLONG;
    return suits_large_tiles(limits, kernel, row, false) ? LARGE : choose_splitting_size(kernel, row);
}

static tile_size choose_matrix_size(const te_vk_limits *limits, const te_kernel *kernel, const int64_t *row) {
    int flat_rows = matrix_tilings[FLAT].rows * limits->matrices[te_vk_operand_type(kernel)].side;
    if (te_points(kernel->loops[TE_LOOP_ROW], row) <= flat_rows &&
        te_points(kernel->loops[TE_LOOP_REDUCED], row) >= LARGE_DEPTH)
        return FLAT;
    return suits_large_tiles(limits, kernel, row, true) ? LARGE : MEDIUM;
}

static bool has_matrices(const te_vk_limits *limits, const te_kernel *kernel) {
    te_dtype type = te_vk_operand_type(kernel);
    return limits->matrices[type].side > 0 && te_held_type(kernel, te_vk_dot(kernel)) == te_dtype_widened(type);
}

// A narrow slice has too few packs to go round, and layers hand on their sums one by one.
static uint32_t usable_packing(const te_vk_form *form) {
    if (form->variant & TE_VK_ON_MATRICES) return PACKS_ALL;
    te_vk_tiling tile = te_vk_tiling_of(form);
    int fewest = tile.group_size * TE_VK_PACK / tile.depth;
    return (tile.rows >= fewest ? PACKS_LEFT : 0) | (tile.columns >= fewest ? PACKS_RIGHT : 0) |
           (tile.layers == 1 ? PACKS_RESULTS : 0);
}

// Only tiles that wait for their loads gain from moving some of their elements as vectors and others singly.
static uint32_t choose_packing(const te_vk_form *form, const te_launch *launch) {
    bool on_matrices = form->variant & TE_VK_ON_MATRICES;
    uint32_t aligned = (operand_packs(launch, 0, on_matrices) ? PACKS_LEFT : 0) |
                       (operand_packs(launch, 1, on_matrices) ? PACKS_RIGHT : 0) |
                       (packs(launch, te_inner_loop(launch->kernel, TE_LOOP_COLUMN)) ? PACKS_RESULTS : 0);
    uint32_t usable = usable_packing(form);
    tile_size size = size_of(form);
    bool waits_for_loads = size == TALL_STRIP || size == FLAT_STRIP || te_vk_tiling_of(form).layers > 1;
    return waits_for_loads || (aligned & usable) == usable ? aligned & usable : 0;
}

uint32_t te_vk_choose_tiling(const te_vk_limits *limits, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    bool on_matrices = has_matrices(limits, kernel);
    tile_size size = (on_matrices ? choose_matrix_size : choose_plain_size)(limits, kernel, launch->rows);
    const te_vk_tiling *tile = &plain_tilings[size];
    bool shifts = !tile->splits && te_points(kernel->loops[TE_LOOP_ROW], launch->rows) >= tile->rows &&
                  te_points(kernel->loops[TE_LOOP_COLUMN], launch->rows) >= tile->columns;
    uint32_t variant = size * SIZE_UNIT | (shifts ? SHIFTS : 0) | (on_matrices ? TE_VK_ON_MATRICES : 0);
    return variant | choose_packing(&(te_vk_form){limits, kernel, variant}, launch);
}

void te_vk_name_tiling(const te_vk_form *form, te_text *out) {
    te_vk_tiling tile = te_vk_tiling_of(form);
    te_text_print(out, "%dx%dx%d tiles", tile.rows, tile.columns, tile.depth);
    te_dtype type = te_vk_operand_type(form->kernel);
    if (form->variant & TE_VK_ON_MATRICES)
        te_text_print(out, " on tensor cores");
    else if (te_dtype_size(type) <= 2 && type != TE_BOOL)
        te_text_print(out, " without tensor cores (slower: %s)", form->limits->why_no_matrices);
    if (size_of(form) == CROWDED) te_text_print(out, ", crowded");
    if ((form->variant & PACKS_ALL) == usable_packing(form))
        te_text_print(out, ", vectors");
    else
        te_text_print(out, ", %ssingle elements (slower: rows are not aligned)",
                      form->variant & PACKS_ALL ? "some " : "");
}

// The pieces, and so the order of a sum, must not depend on whether the operands are aligned.
static int deepest_slice(const te_vk_form *form) {
    te_vk_form unpacked = {form->limits, form->kernel, form->variant & ~(te_variant)PACKS_ALL};
    return te_vk_tiling_of(&unpacked).depth * (form->variant & TE_VK_ON_MATRICES ? COPIED_DEEPENING : 1);
}

// Tiles that would leave much of their last wave empty are cut into many deep pieces. Returns how many for each.
static int64_t count_deep_pieces(const te_vk_form *form, const te_vk_tiling *tile, int64_t tiles, int64_t depth) {
    if (depth < GREAT_DEPTH || tile->layers > 1 || 8 * tiles >= 7 * te_round_up(tiles, BUSY_GROUPS)) return 1;
    bool is_quick = form->variant & TE_VK_ON_MATRICES && copies_both(form->kernel);
    return te_max64(te_min64(EVEN_GROUPS / tiles, depth / (is_quick ? GREAT_DEPTH : DEEP_PIECE)), 1);
}

static int64_t count_pieces(const te_vk_form *form, const te_vk_tiling *tile, int64_t tiles, int64_t depth) {
    if (form->variant & TE_VK_ON_MATRICES && size_of(form) == FLAT)
        return te_divide_up(copies_both(form->kernel) ? BUSY_GROUPS : STREAMING_GROUPS, tiles);
    return te_max64(count_deep_pieces(form, tile, tiles, depth), tiles < ENOUGH_GROUPS ? BUSY_GROUPS / tiles : 1);
}

// How much of the depth a workgroup should take.
static int64_t wanted_piece(const te_vk_form *form, const te_vk_tiling *tile, const int64_t *row) {
    int64_t tiles = count_tiles(form->kernel, tile, row), depth = te_points(form->kernel->loops[TE_LOOP_REDUCED], row);
    int slice = deepest_slice(form);
    if (!tile->splits) return depth;
    if (tile->layers == 1 && !(form->variant & TE_VK_ON_MATRICES) && can_stream(form->kernel, row, tiles))
        return te_divide_up(depth, te_divide_up(STREAMING_GROUPS, tiles));
    if (depth <= UNSPLIT_SLICES * slice) return depth;
    return te_max64(FEWEST_SLICES * slice, te_divide_up(depth, count_pieces(form, tile, tiles, depth)));
}

void te_vk_schedule_tiles(const te_vk_form *form, const int64_t *row, te_vk_schedule *out) {
    te_vk_tiling tile = te_vk_tiling_of(form);
    int64_t tiles = count_tiles(form->kernel, &tile, row);
    int64_t depth = te_points(form->kernel->loops[TE_LOOP_REDUCED], row);
    int64_t piece = te_round_up(te_min64(wanted_piece(form, &tile, row), LONGEST_PIECE), deepest_slice(form));
    int64_t splits = te_divide_up(depth, piece);
    out->settings[0] = splits;
    out->settings[1] = piece;
    out->groups[out->step_count++] = tiles * splits;
    if (splits == 1) return;
    out->groups[out->step_count++] = tiles * (tile.rows * tile.columns / tile.group_size);
    out->scratch_bytes = splits * tiles * tile.rows * tile.columns * te_vk_sum_size(form->kernel);
}
