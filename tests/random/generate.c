// The shape of a program: its rounds, their sizes, and which moves they are made of.
#include "builder.h"

static variable move_input(builder *b, variable) {
    te_dtype type = usual_type(b);
    return new_input(b, type, any_shape(b));
}

// From move_cast on, they lose precision or have effects.
static const struct {
    move *make;
    int weight;
} moves[] = {
    {move_input, 2},       {move_unary, 16},     {move_binary, 12},     {move_select, 3}, {move_reduce, 7},
    {move_along, 5},       {move_normalize, 5},  {move_matmul, 6},      {move_einsum, 2}, {move_attention, 3},
    {move_convolution, 2}, {move_view, 14},      {move_stencil, 4},     {move_join, 4},   {move_pad, 4},
    {move_gather, 4},      {move_scatter, 3},    {move_mask, 2},        {move_cast, 4},   {move_assign, 12},
    {move_shift, 4},       {move_write_rows, 3}, {move_update_many, 1}, {move_open, 9},   {move_close, 5},
    {move_force, 4},       {move_lifetime, 1},   {move_run, 4},
};

// Each program does without many of the moves, so that the others meet more often.
static void choose_weights(builder *b, int weights[LENGTH(moves)]) {
    int share = ONE_OF(b, int, 15, 30, 50, 80);
    bool is_barred = false;
    for (int i = 0; i < LENGTH(moves); i++) {
        is_barred |= b->differentiates && moves[i].make == move_cast;
        weights[i] = !is_barred && chance(b, share) ? moves[i].weight : moves[i].make == move_binary ? 3 : 0;
    }
}

static move *choose_move(builder *b, const int weights[LENGTH(moves)]) {
    int total = 0;
    for (int i = 0; i < LENGTH(moves); i++) total += weights[i];
    int chosen = 0;
    for (int ticket = choose(b, total); ticket >= weights[chosen]; chosen++) ticket -= weights[chosen];
    return moves[chosen].make;
}

#define SIZE_FROM(b, table) (table)[detail(b, LENGTH(table))]

// Primes, and sizes at and around the widths of vectors, tiles, workgroups and chunks.
static void choose_sizes(builder *b) {
    static const int64_t tiny[] = {2, 2, 3, 3, 4, 5};
    static const int64_t small[] = {2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17};
    static const int64_t medium[] = {24, 31, 32, 33, 47, 49, 63, 64, 65, 97, 127, 128, 129};
    static const int64_t large[] = {193, 255, 256, 257, 385, 509, 513, 1024, 1025, 2049};
    static const int64_t huge[] = {4096, 4097, 8191, 8193, 16385, 32769, 65537};
    int64_t scale = detail(b, 20);
    for (int i = 0; i < SIZES; i++) b->sizes[i] = i < 2 && scale < 18 ? SIZE_FROM(b, small) : SIZE_FROM(b, tiny);
    if (scale >= 8) b->sizes[0] = SIZE_FROM(b, medium);
    if (scale >= 12 && scale < 15) b->sizes[1] = SIZE_FROM(b, medium);
    if (scale >= 14) b->sizes[0] = scale < 18 ? SIZE_FROM(b, large) : SIZE_FROM(b, huge);
    int64_t oddity = detail(b, 20);
    if (oddity < 3) b->sizes[detail(b, SIZES)] = oddity > 0;
}

static void make_moves(builder *b) {
    int weights[LENGTH(moves)];
    choose_weights(b, weights);
    int count = ONE_OF(b, int, 3, 4, 4, 5, 5, 6, 6, 7, 8, 10, 12, 16);
    uint64_t choices = b->choices;
    uint64_t details = b->details;
    for (b->moves = 0; b->moves < count; b->moves++) {
        // A move that draws more in one round than in another leaves the later moves alike.
        b->choices = oracle_random(&choices);
        b->details = oracle_random(&details);
        variable x = pick(b);
        move *make = choose_move(b, weights);
        variable result = x ? make(b, x) : move_input(b, 0);
        b->results[b->moves] = result ? result : x;
    }
}

// Of a weighted sum of the last result, for some of the inputs that it is computed from.
static void differentiate(builder *b, variable first) {
    variable result = b->results[b->moves - 1];
    variable weights = EMIT(b, from_host, .type = TE_F64, .shape = shape_of(b, result), .recipe = any_recipe(b));
    variable loss = EMIT(b, sum, .in = {of(EMIT(b, mul, .in = {of(result), of(weights)}))}, .axes = TE_ALL);
    for (variable x = first, wanted = 3; x < weights && wanted > 0; x++) {
        if (b->program->at[x].op != OP_from_host || type_of(b, x) != TE_F64) continue;
        variable direction = EMIT(b, from_host, .type = TE_F64, .shape = shape_of(b, x), .recipe = any_recipe(b));
        if (EMIT(b, derivative, .in = {of(loss), of(x), of(direction)})) wanted--;
    }
}

// Checks what nothing has read and whatever was written, in either order, after planning some of it together.
static void check_results(builder *b, variable first) {
    variable wanted[MAX_STATEMENTS];
    int count = 0;
    for (variable x = first; x < b->program->count; x++) {
        bool is_live = model_is_live(&b->model, x);
        bool is_loose_end = !b->is_read[x] && b->program->at[x].count > 0;
        bool is_target = b->is_written[b->model.variables[x].base] && !is_view(b->program->at[x].op);
        if ((is_live && (is_loose_end || is_target)) || b->model.variables[x].is_memory) wanted[count++] = x;
    }
    variable extra = pick(b);
    if (count == 0 || chance(b, 30)) wanted[count++] = extra;
    statement together = {.op = OP_eval};
    for (int i = 0; i < count && i < MAX_OPERANDS; i++) together.in[i] = of(wanted[count - 1 - i]);
    if (chance(b, 50)) emit(b, together);
    bool backwards = chance(b, 50);
    for (int i = 0; i < count; i++) EMIT(b, check, .in = {of(wanted[backwards ? count - 1 - i : i])});
}

static void close_round(builder *b, variable first) {
    for (int open = b->model.depth; open > 1; open--) {
        variable x = move_close(b, pick(b));
        b->results[b->moves++] = x;
    }
    if (chance(b, 60)) EMIT(b, run, .in = {of(b->plan)});
    check_results(b, first);
    EMIT(b, scope_end);
    for (variable x = first; x < b->program->count; x++) {
        if (b->model.variables[x].record) EMIT(b, plan_free, .in = {of(x)});
        for (int keeps = b->model.variables[x].keeps; keeps > 0; keeps--) EMIT(b, release, .in = {of(x)});
    }
    EMIT(b, check_idle);
}

void generate(program *p, uint64_t seed, device_abilities device) {
    static builder b;
    p->count = 1;
    p->at[0] = (statement){};
    for (int round = 0; round < ROUNDS && p->count < MAX_STATEMENTS / 2; round++) {
        bool is_eager = round == ROUNDS - 1;
        uint64_t details = ~(seed * ROUNDS + (uint64_t)(is_eager ? 0 : round));
        b = (builder){.program = p, .device = device, .choices = seed, .details = details};
        b.type = chance(&b, 40) ? TE_F32 : any_type(&b);
        b.flavor = ONE_OF(&b, oracle_flavor, ORACLE_GRID, ORACLE_GRID, ORACLE_GRID, ORACLE_ROUGH, ORACLE_EXTREME);
        b.mixing = ONE_OF(&b, int, 0, 0, 15, 60);
        b.differentiates = chance(&b, 12) && device.has_f64;
        if (b.differentiates) b.type = TE_F64, b.flavor = ORACLE_ROUGH, b.mixing = 0;
        choose_sizes(&b);
        variable first = p->count;
        if (round == 0 || is_eager) EMIT(&b, set_fusion, .n = {!is_eager});
        EMIT(&b, scope_begin);
        make_moves(&b);
        if (b.differentiates) differentiate(&b, first);
        close_round(&b, first);
    }
}
