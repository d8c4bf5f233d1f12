// Prints a kernel's instructions, at one point or at all points of a visit.
#include "backend_vk/shader.h"

enum { PREFETCH_ROUNDS = 2 };

static const char *memory_type(const te_instr *instr) { return te_dtype_name((te_dtype)instr->type); }
static int element_size(const te_instr *instr) { return (int)te_dtype_size((te_dtype)instr->type); }
static char array_letter(const te_vk_visit *visit) { return (char)('x' + visit->array_set); }
static int lane_loop(const te_vk_visit *visit) { return te_last_bit(visit->spans[0].loops); }

static bool has_array(const te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    return visit && shader->values[instr].array_depth[visit->array_set];
}

static bool moves_as_vector(const te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    if (!visit || visit->lanes != TE_VK_PACK || !visit->aligned) return false;
    const te_instr *it = &shader->kernel->instrs[instr];
    return te_vk_is_packed(shader->kernel, it, lane_loop(visit)) ||
           (visit->even_bounds && te_vk_is_packed_within_bounds(shader->kernel, it, lane_loop(visit)));
}

// Spaced lanes share one address, which saves registers and arithmetic.
static bool moves_spaced(const te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    const te_kernel *kernel = shader->kernel;
    const te_instr *it = &kernel->instrs[instr];
    if (!visit || !visit->spacing || (it->kind != TE_INSTR_LOAD && it->kind != TE_INSTR_STORE)) return false;
    bool is_gathered = it->arg[1] != TE_NO_ARG && te_has_bit(kernel->instrs[it->arg[1]].varies, lane_loop(visit));
    return !is_gathered && te_has_bit(kernel->accesses[it->slot].unit, lane_loop(visit));
}

static void print_offset_along(te_vk_shader *shader, int slot, unsigned loops) {
    const te_access *access = &shader->kernel->accesses[slot];
    loops &= access->moves;
    if (!loops) te_text_print(shader->out, "0");
    TE_EACH_BIT (loop, loops) {
        te_text_print(shader->out, "%si%d", loop == te_first_bit(loops) ? "" : " + ", loop);
        if (!te_has_bit(access->unit, loop)) te_text_print(shader->out, " * stride%d_%d", slot, loop);
    }
}

static void print_offset(te_vk_shader *shader, int slot) { print_offset_along(shader, slot, ~shader->settled); }

// The bytes that an access's strides count; 1 if it is a position.
static int step_of(const te_kernel *kernel, int slot) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (te_instr_touches_memory(&kernel->instrs[i]) && kernel->instrs[i].slot == slot)
            return element_size(&kernel->instrs[i]);
    return 1;
}

void te_vk_settle(te_vk_shader *shader, unsigned loops) {
    for (int slot = 0; slot < shader->kernel->access_count; slot++) {
        if (!(shader->kernel->accesses[slot].moves & loops)) continue;
        te_vk_indent(shader);
        te_text_print(shader->out, "base%d = element(base%d, ", slot, slot);
        print_offset_along(shader, slot, loops);
        te_text_print(shader->out, ", %d);\n", step_of(shader->kernel, slot));
    }
    shader->settled |= loops;
}

void te_vk_print_address(te_vk_shader *shader, int instr) {
    const te_instr *it = &shader->kernel->instrs[instr];
    te_text_print(shader->out, "element(base%d, ", it->slot);
    print_offset(shader, it->slot);
    if (it->kind == TE_INSTR_LOAD && it->arg[1] != TE_NO_ARG) te_text_print(shader->out, " + v%d", it->arg[1]);
    te_text_print(shader->out, ", %d)", element_size(it));
}

static void print_position(te_vk_shader *shader, int slot) {
    te_text_print(shader->out, "base%d + u64(i64(", slot);
    print_offset(shader, slot);
    te_text_print(shader->out, "))");
}

static void print_load(te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    const te_instr *load = &shader->kernel->instrs[instr];
    bool is_spaced = moves_spaced(shader, visit, instr), may_stray = is_spaced && visit->ragged;
    if (load->arg[0] != TE_NO_ARG)
        te_text_print(shader->out, may_stray ? "and_b32(live, v%d) ? " : "v%d ? ", load->arg[0]);
    else if (may_stray)
        te_text_print(shader->out, "live ? ");
    te_text_print(shader->out, "load_%s(", memory_type(load));
    if (is_spaced)
        te_text_print(shader->out, "at%d + lane * %d", instr, visit->spacing * element_size(load));
    else
        te_vk_print_address(shader, instr);
    te_text_print(shader->out, ")");
    if (load->arg[0] != TE_NO_ARG || may_stray) te_text_print(shader->out, " : %s(0)", te_vk_type(shader, instr));
}

// A gradient recomputes the weights, and takes them as the streamed softmax does.
static bool is_weight(const te_vk_shader *shader, int index) {
    const te_instr *instr = &shader->kernel->instrs[index];
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_EXP && instr->type == TE_F32 &&
           shader->values[index].is_scored;
}

static void print_expression(te_vk_shader *shader, int instr) {
    const te_instr *it = &shader->kernel->instrs[instr];
    te_text *out = shader->out;
    if (is_weight(shader, instr)) {
        te_text_print(out, "any_weight_of(v%d)", it->arg[0]);
        return;
    }
    switch (it->kind) {
    case TE_INSTR_SCALAR:
        te_text_print(out, "scalar_%s(word(%d))", te_dtype_name(te_held_type(shader->kernel, instr)), it->slot);
        break;
    case TE_INSTR_POSITION:
        te_text_print(out, "i64(");
        print_position(shader, it->slot);
        te_text_print(out, ")");
        break;
    case TE_INSTR_INSIDE:
        te_text_print(out, "uindex(index(base%d) + ", it->slot);
        print_offset(shader, it->slot);
        te_text_print(out, ") < uindex(v%d)", it->arg[0]);
        break;
    case TE_INSTR_FAULT: te_text_print(out, "v%d", it->arg[0]); break;
    default:
        // Mesa takes a literal 0 times, or over, anything to be 0. It cannot tell that this is one.
        if (it->kind == TE_INSTR_CONSTANT && it->slot == 0 && te_dtype_is_float((te_dtype)it->type))
            te_text_print(out, "%s(step >> 31)", te_source_type((te_dtype)it->type));
        else
            te_source_expression(out, shader->kernel, instr, "");
    }
}

static bool is_stored_last(const te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    return visit && visit->stores_last && shader->needed[instr] &&
           shader->kernel->instrs[instr].kind == TE_INSTR_STORE && !moves_as_vector(shader, visit, instr);
}

static void store_element(te_vk_shader *shader, const te_vk_visit *visit, int instr, bool guarded, const char *value) {
    const te_instr *store = &shader->kernel->instrs[instr];
    te_vk_indent(shader);
    te_text_print(shader->out, "%sstore_%s(", guarded ? "if (live) " : "", memory_type(store));
    if (moves_spaced(shader, visit, instr))
        te_text_print(shader->out, "at%d + lane * %d", instr, visit->spacing * element_size(store));
    else
        te_vk_print_address(shader, instr);
    te_text_print(shader->out, ", %s);\n", value);
}

static void print_store(te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    int value = shader->kernel->instrs[instr].arg[0];
    if (moves_as_vector(shader, visit, instr))
        te_vk_line(shader, "pack%d[lane] = v%d;", instr, value);
    else if (is_stored_last(shader, visit, instr))
        te_vk_line(shader, "%c%d[point] = v%d;", array_letter(visit), instr, value);
    else
        store_element(shader, visit, instr, visit && (visit->ragged || visit->unguarded), te_say("v%d", value).text);
}

static void print_value(te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    const te_instr *it = &shader->kernel->instrs[instr];
    bool from_array = has_array(shader, visit, instr);
    te_vk_indent(shader);
    te_text_print(shader->out, "let %s v%d = ", te_vk_type(shader, instr), instr);
    if (from_array)
        te_text_print(shader->out, "%c%d[point]", array_letter(visit), instr);
    else if (moves_as_vector(shader, visit, instr))
        te_text_print(shader->out, "pack%d[lane]", instr);
    else if (it->kind == TE_INSTR_LOAD)
        print_load(shader, visit, instr);
    else
        print_expression(shader, instr);
    te_text_print(shader->out, ";\n");
    shader->values[instr].value_depth = (uint8_t)shader->out->depth;
    if (it->kind == TE_INSTR_FAULT && !from_array)
        te_vk_line(shader, "if (v%d && %s) store_i32(fault_flag, 1);", instr, shader->live);
}

// Prints the needed instructions that are not in scope and do not vary along `skipped`.
static void print_needed(te_vk_shader *shader, const te_vk_visit *visit, unsigned skipped) {
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        const te_instr *instr = &shader->kernel->instrs[i];
        if (!shader->needed[i] || shader->values[i].value_depth || (instr->varies & skipped)) continue;
        if (instr->kind != TE_INSTR_STORE)
            print_value(shader, visit, i);
        else if (!skipped)
            print_store(shader, visit, i);
    }
}

void te_vk_want(te_vk_shader *shader, int instr) { shader->values[instr].wanted = true; }

void te_vk_want_stores(te_vk_shader *shader, unsigned along, bool moving) {
    const te_kernel *kernel = shader->kernel;
    for (int i = 0; i < kernel->instr_count; i++) {
        const te_instr *instr = &kernel->instrs[i];
        if (instr->kind == TE_INSTR_STORE && ((kernel->accesses[instr->slot].moves & along) != 0) == moving)
            te_vk_want(shader, i);
    }
}

static void want_nothing(te_vk_shader *shader) {
    for (int i = 0; i < shader->kernel->instr_count; i++) shader->values[i].wanted = false;
}

// Sets `known`, and `needed` to what is wanted with all that it is computed from.
static void mark_needed(te_vk_shader *shader, const te_vk_visit *visit) {
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        shader->known[i] = shader->values[i].value_depth || has_array(shader, visit, i);
        shader->needed[i] = shader->values[i].wanted;
    }
    te_kernel_mark_cone(shader->kernel, shader->known, shader->needed);
}

static bool is_computed_here(const te_vk_shader *shader, int instr) {
    return shader->needed[instr] && !shader->known[instr];
}

void te_vk_compute(te_vk_shader *shader) {
    mark_needed(shader, nullptr);
    print_needed(shader, nullptr, 0);
    want_nothing(shader);
}

void te_vk_hoist(te_vk_shader *shader, unsigned loops) {
    mark_needed(shader, nullptr);
    print_needed(shader, nullptr, loops);
}

void te_vk_declare_value(te_vk_shader *shader, int instr, const char *initial) {
    te_vk_line(shader, "let %s v%d = %s;", te_vk_type(shader, instr), instr, initial);
    shader->values[instr].value_depth = (uint8_t)shader->out->depth;
}

static void print_array(te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    te_vk_line(shader, "%s %c%d[%d];", te_vk_type(shader, instr), array_letter(visit), instr,
               visit->items * visit->lanes);
}

void te_vk_declare_array(te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    print_array(shader, visit, instr);
    shader->values[instr].array_depth[visit->array_set] = (uint8_t)shader->out->depth;
}

// Puts a value into the array that was printed at `depth`.
static void keep(te_vk_shader *shader, const te_vk_visit *visit, int instr, int depth) {
    te_vk_line(shader, "%c%d[point] = v%d;", array_letter(visit), instr, instr);
    shader->values[instr].array_depth[visit->array_set] = (uint8_t)depth;
}

static te_phrase containment(const te_vk_span *span, int number) {
    if (span->whole) return te_say("true");
    if (span->begin) return te_say("place%d >= %s", number, span->begin);
    return te_say("place%d < %s", number, span->end ? span->end : te_vk_count(span->loops).text);
}

static void open_items(te_vk_shader *shader, const te_vk_visit *visit) {
    te_vk_repeated(shader, "item", visit->items);
    te_phrase inside = te_say("%s", shader->live);
    for (int i = 0; i < TE_VK_SPANS && visit->spans[i].position; i++) {
        const te_vk_span *span = &visit->spans[i];
        te_vk_line(shader, "const index place%d = %s;", i, span->position);
        te_vk_line(shader, "const bool inside%d = %s;", i, containment(span, i).text);
        te_vk_locate(shader, span->loops, te_say("inside%d ? place%d : 0", i, i).text);
        inside = te_say("%s && inside%d", inside.text, i);
    }
    te_vk_line(shader, "const bool %s = %s;", visit->ragged ? "pack_is_live" : "live", inside.text);
    shader->live_outside_visit = shader->live;
    shader->live = "live";
}

static void declare_pack(te_vk_shader *shader, const te_vk_visit *visit, int instr) {
    const te_instr *it = &shader->kernel->instrs[instr];
    te_vk_indent(shader);
    te_text_print(shader->out, "const u64 at%d = ", instr);
    te_vk_print_address(shader, instr);
    te_text_print(shader->out, ";\n");
    if (visit->spacing) return;
    const char *type = te_vk_type(shader, instr);
    if (it->kind != TE_INSTR_LOAD)
        te_vk_line(shader, "%sx4 pack%d;", type, instr);
    else if (it->arg[0] == TE_NO_ARG)
        te_vk_line(shader, "const %sx4 pack%d = load4_%s(at%d);", type, instr, memory_type(it), instr);
    else
        te_vk_line(shader, "const %sx4 pack%d = v%d ? load4_%s(at%d) : %sx4(0);", type, instr, it->arg[0],
                   memory_type(it), instr, type);
}

static void compute_for_all_lanes(te_vk_shader *shader, const te_vk_visit *visit) {
    te_vk_line(shader, "const int point = item * %d;", visit->lanes);
    if (visit->ragged) shader->live = "pack_is_live";
    print_needed(shader, visit, te_bit(lane_loop(visit)));
    for (int i = 0; i < shader->kernel->instr_count && visit->even_bounds; i++)
        if (shader->needed[i] && !shader->values[i].value_depth && shader->kernel->instrs[i].kind != TE_INSTR_STORE &&
            te_vk_follows_bounds(shader->kernel, i, lane_loop(visit)))
            print_value(shader, visit, i);
    shader->live = "live";
}

static void open_lanes(te_vk_shader *shader, const te_vk_visit *visit) {
    if (visit->lanes == 1) {
        te_vk_line(shader, "const int point = item;");
        return;
    }
    compute_for_all_lanes(shader, visit);
    for (int i = 0; i < shader->kernel->instr_count; i++)
        if (is_computed_here(shader, i) && (moves_as_vector(shader, visit, i) || moves_spaced(shader, visit, i)))
            declare_pack(shader, visit, i);
    int loop = lane_loop(visit), spacing = visit->spacing ? visit->spacing : 1;
    te_vk_line(shader, "const index first_lane = i%d;", loop);
    te_vk_repeated(shader, "lane", visit->lanes);
    te_vk_line(shader, "const int point = item * %d + lane;", visit->lanes);
    if (visit->ragged) {
        te_vk_line(shader, "const bool live = pack_is_live && lane * %d < n%d - first_lane;", spacing, loop);
        te_vk_line(shader, "i%d = min(first_lane + lane * %d, n%d - 1);", loop, spacing, loop);
    } else {
        te_vk_line(shader, "i%d = first_lane + lane * %d;", loop, spacing);
    }
}

static void close_items(te_vk_shader *shader) {
    te_vk_close(shader);
    shader->live = shader->live_outside_visit;
}

// Narrows `needed` to the loads that wait for no other load, and to what their addresses and masks need.
static bool mark_first_loads(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    bool any = false;
    for (int i = 0; i < kernel->instr_count; i++) { // for now, `needed` says that a value comes from a load
        const te_instr *instr = &kernel->instrs[i];
        bool computed = is_computed_here(shader, i), waits = false;
        for (int a = 0; computed && a < TE_MAX_ARGS; a++)
            waits = waits || (instr->arg[a] != TE_NO_ARG && shader->needed[instr->arg[a]]);
        shader->values[i].wanted = computed && instr->kind == TE_INSTR_LOAD && !waits;
        shader->needed[i] = waits || shader->values[i].wanted;
        any = any || shader->values[i].wanted;
    }
    for (int i = 0; i < kernel->instr_count; i++) shader->needed[i] = shader->values[i].wanted;
    te_kernel_mark_cone(kernel, shader->known, shader->needed);
    return any;
}

void te_vk_prefetch(te_vk_shader *shader, const te_vk_visit *visit) {
    mark_needed(shader, visit);
    if (!mark_first_loads(shader)) return;
    int depth = shader->out->depth;
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        if (!shader->values[i].wanted) continue;
        print_array(shader, visit, i);
        if (visit->prefetch_if)
            te_vk_clear(shader, te_say("%c%d", array_letter(visit), i).text, visit->items * visit->lanes,
                        te_vk_type(shader, i));
    }
    if (visit->prefetch_if) te_vk_line(shader, "if (%s) {", visit->prefetch_if);
    open_items(shader, visit);
    open_lanes(shader, visit);
    print_needed(shader, visit, 0);
    for (int i = 0; i < shader->kernel->instr_count; i++)
        if (shader->values[i].wanted) keep(shader, visit, i, depth);
    if (visit->lanes > 1) te_vk_close(shader);
    close_items(shader);
    if (visit->prefetch_if) te_vk_close(shader);
    want_nothing(shader);
}

// Leaves wanted the values that are computed here and used after `pass`.
static void want_for_later(te_vk_shader *shader, int pass) {
    want_nothing(shader);
    for (int i = 0; pass >= 0 && i < shader->kernel->instr_count; i++) {
        const te_instr *user = &shader->kernel->instrs[i];
        if (shader->needed[i] || (user->kind == TE_INSTR_REDUCE && user->pass <= pass + 1)) continue;
        for (int a = 0; a < TE_MAX_ARGS; a++)
            if (user->arg[a] != TE_NO_ARG && is_computed_here(shader, user->arg[a])) te_vk_want(shader, user->arg[a]);
    }
}

void te_vk_enter(te_vk_shader *shader, const te_vk_visit *visit, int keep_after) {
    mark_needed(shader, visit);
    want_for_later(shader, keep_after);
    int depth = shader->out->depth;
    for (int i = 0; i < shader->kernel->instr_count; i++)
        if (shader->values[i].wanted || is_stored_last(shader, visit, i)) print_array(shader, visit, i);
    open_items(shader, visit);
    if (!visit->unguarded) te_vk_line(shader, "if (%s) {", visit->ragged ? "pack_is_live" : "live");
    open_lanes(shader, visit);
    print_needed(shader, visit, 0);
    for (int i = 0; i < shader->kernel->instr_count; i++)
        if (shader->values[i].wanted) keep(shader, visit, i, depth);
    want_nothing(shader);
}

// Stores that share a sector of memory cost far less if they follow each other closely. A driver would move each
// value's arithmetic down to its store, were it not for the second use, which never runs.
static void store_last(te_vk_shader *shader, const te_vk_visit *visit) {
    const te_kernel *kernel = shader->kernel;
    bool any = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        shader->needed[i] = is_stored_last(shader, visit, i); // nothing else is computed again
        if (!shader->needed[i]) continue;
        any = true;
        te_vk_line(shader, "if (NEVER) [[unroll]] for (int point = 0; point < %d; point++)",
                   visit->items * visit->lanes);
        te_vk_line(shader, "    store_%s(element(base%d, point, %d), %c%d[point]);", memory_type(&kernel->instrs[i]),
                   kernel->instrs[i].slot, element_size(&kernel->instrs[i]), array_letter(visit), i);
    }
    if (!any) return;
    open_items(shader, visit);
    open_lanes(shader, visit);
    for (int i = 0; i < kernel->instr_count; i++)
        if (shader->needed[i])
            store_element(shader, visit, i, true, te_say("%c%d[point]", array_letter(visit), i).text);
    if (visit->lanes > 1) te_vk_close(shader);
    close_items(shader);
}

void te_vk_leave(te_vk_shader *shader, const te_vk_visit *visit) {
    if (visit->lanes > 1) te_vk_close(shader);
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        const te_instr *store = &shader->kernel->instrs[i];
        if (!shader->needed[i] || store->kind != TE_INSTR_STORE || !moves_as_vector(shader, visit, i)) continue;
        if (visit->ragged)
            te_vk_line(shader, "store_some_%s(at%d, %d, pack%d, n%d - first_lane)", memory_type(store), i,
                       element_size(store), i, lane_loop(visit));
        else
            te_vk_line(shader, "store4_%s(at%d, pack%d);", memory_type(store), i, i);
    }
    if (!visit->unguarded) te_vk_close(shader);
    close_items(shader);
    if (visit->stores_last) store_last(shader, visit);
}

// Leaves wanted the needed values that do not vary along `loops`, but are wanted, or used by one that does.
static void want_invariants(te_vk_shader *shader, unsigned loops) {
    const te_kernel *kernel = shader->kernel;
    for (int i = 0; i < kernel->instr_count; i++) { // for now, `needed` says that a value varies
        const te_instr *instr = &kernel->instrs[i];
        if (!shader->needed[i]) continue;
        bool varies = (instr->varies & loops) || te_instr_spans_loop(instr);
        int arguments = shader->known[i] || te_instr_spans_loop(instr) ? 0 : TE_MAX_ARGS;
        for (int a = 0; a < arguments; a++) varies |= instr->arg[a] != TE_NO_ARG && shader->needed[instr->arg[a]];
        for (int a = 0; varies && a < arguments; a++)
            if (instr->arg[a] != TE_NO_ARG) te_vk_want(shader, instr->arg[a]);
        shader->needed[i] = varies;
    }
    for (int i = 0; i < kernel->instr_count; i++) shader->values[i].wanted &= !shader->needed[i] && !shader->known[i];
}

void te_vk_spread(te_vk_shader *shader, const te_vk_visit *few, const te_vk_visit *many, unsigned loops,
                  const char *which) {
    int count = shader->kernel->instr_count;
    mark_needed(shader, many);
    want_invariants(shader, loops);
    for (int i = 0; i < count; i++) {
        shader->values[i].spreads = shader->values[i].wanted;
        if (shader->values[i].spreads) te_vk_line(shader, "%s few%d[%d];", te_vk_type(shader, i), i, few->items);
    }
    te_vk_visit apart = *few;
    apart.array_set = many->array_set + 1;
    te_vk_enter(shader, &apart, -1);
    for (int i = 0; i < count; i++)
        if (shader->values[i].spreads) te_vk_line(shader, "few%d[point] = v%d;", i, i);
    te_vk_leave(shader, &apart);
    for (int i = 0; i < count; i++) {
        if (!shader->values[i].spreads) continue;
        te_vk_declare_array(shader, many, i);
        te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) %c%d[point] = few%d[%s];", many->items,
                   array_letter(many), i, i, which);
    }
}

// Loads that wait for others go before the first store too, since a driver moves none past one.
void te_vk_visit_stores(te_vk_shader *shader, const te_vk_visit *visit) {
    te_vk_want_stores(shader, 0, false);
    for (int round = 0; round < PREFETCH_ROUNDS; round++) {
        te_vk_prefetch(shader, visit);
        te_vk_want_stores(shader, 0, false);
    }
    te_vk_enter(shader, visit, -1);
    te_vk_leave(shader, visit);
}
