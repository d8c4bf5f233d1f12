// The frame of a shader: preamble, libraries, arguments, and blocks.
#include "backend_vk/shader.h"

#include "base/alloc.h"
#include "kernel/custom.h"

#include <stdio.h>
#include <string.h>

static const char preamble[] = {
#embed "glsl/preamble.glsl" suffix(, '\n', )
    0};

static const char library[] = {
#embed "glsl/primitives.glsl" suffix(, '\n', )
#embed "glsl/memory.glsl" suffix(, '\n', )
#embed "glsl/sorting.glsl" suffix(, '\n', )
    0};

te_phrase te_vk_count(unsigned loops) {
    if (!loops) return te_say("1");
    te_phrase product = te_say("n%d", te_first_bit(loops));
    TE_EACH_BIT (loop, loops & (loops - 1)) product = te_say("%s * n%d", product.text, loop);
    return te_bit_count(loops) > 1 ? te_say("(%s)", product.text) : product;
}

te_phrase te_vk_place(unsigned loops) {
    if (!loops) return te_say("0");
    te_phrase place = te_say("i%d", te_first_bit(loops));
    TE_EACH_BIT (loop, loops & (loops - 1)) place = te_say("(%s * n%d + i%d)", place.text, loop, loop);
    return place;
}

void te_vk_indent(te_vk_shader *shader) { te_text_print(shader->out, "%*s", 4 * shader->out->depth, ""); }

void te_vk_unrolled(te_vk_shader *shader, const char *name, int count) {
    te_vk_line(shader, "[[%s]] for (int %s = 0; %s < %d; %s++) {", shader->keeps_loops ? "dont_unroll" : "unroll", name,
               name, count, name);
}

void te_vk_repeated(te_vk_shader *shader, const char *name, int count) {
    if (shader->keeps_loops)
        te_vk_unrolled(shader, name, count);
    else
        te_vk_line(shader, "TE_REPEAT(%s, %d) {", name, count);
}

void te_vk_clear(te_vk_shader *shader, const char *array, int count, const char *type) {
    te_vk_line(shader, "[[unroll]] for (int point = 0; point < %d; point++) %s[point] = %s(0);", count, array, type);
}

static void forget_block(te_vk_shader *shader) {
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        te_vk_value *value = &shader->values[i];
        if (value->value_depth >= shader->out->depth) value->value_depth = 0;
        for (int set = 0; set < TE_VK_ARRAY_SETS; set++)
            if (value->array_depth[set] >= shader->out->depth) value->array_depth[set] = 0;
    }
}

void te_vk_close(te_vk_shader *shader) {
    forget_block(shader);
    te_vk_line(shader, "}");
}

void te_vk_close_blocks(te_vk_shader *shader, int count) {
    while (count-- > 0) te_vk_close(shader);
}

void te_vk_else(te_vk_shader *shader) {
    forget_block(shader);
    te_vk_line(shader, "} else {");
}

void te_vk_locate(te_vk_shader *shader, unsigned loops, const char *position) {
    int outer = te_first_bit(loops);
    if (outer < 0) return;
    te_vk_line(shader, "index i%d = %s;", outer, position);
    for (int loop = te_last_bit(loops); loop > outer; loop = te_last_bit(loops & te_bits_below(loop))) {
        te_phrase quotient = shader->form.variant & TE_VK_WIDE ? te_say("over(i%d, n%d)", outer, loop)
                                                               : te_say("over_extent(i%d, word(%d))", outer, loop);
        te_vk_line(shader, "index i%d = i%d;", loop, outer);
        te_vk_line(shader, "i%d = %s, i%d -= i%d * n%d;", outer, quotient.text, loop, outer, loop);
    }
}

// Finds by bisection the row that this workgroup belongs to.
static void find_row(te_vk_shader *shader) {
    int row_bytes = 8 * (TE_VK_ROW_HEADER + te_vk_argument_count(shader->kernel));
    te_vk_line(shader, "u64 arguments = table;");
    te_vk_line(shader, "const uint start_offset = 8 * min(step, 1);");
    te_vk_line(shader, "for (uint rows = row_count; rows > 1; rows -= rows / 2) {");
    te_vk_line(shader, "const u64 middle = element(arguments, rows / 2, %d);", row_bytes);
    te_vk_line(shader, "if (uint(Word(middle + start_offset).value) <= flat_group) arguments = middle;");
    te_vk_close(shader);
    te_vk_line(shader, "const index group = index(flat_group - uint(Word(arguments + start_offset).value));");
}

static void read_arguments(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    for (int loop = 0; loop < kernel->loop_count; loop++)
        te_vk_line(shader, "const index n%d = index(word(%d));", loop, loop);
    for (int i = 0; i < kernel->access_count; i++) {
        const te_access *access = &kernel->accesses[i];
        te_vk_line(shader, "u64 base%d = u64(word(%u));", i, access->word);
        TE_EACH_BIT (loop, access->moves & ~access->unit)
            te_vk_line(shader, "const index stride%d_%d = index(word(%d));", i, loop, te_stride_word(access, loop));
    }
    const te_vk_skeleton *skeleton = te_vk_skeleton_of(kernel);
    int word = kernel->word_count;
    for (int i = 0; i < te_vk_setting_count(kernel); i++)
        te_vk_line(shader, "const index %s = index(word(%d));", skeleton->settings[i], word++);
    if (skeleton->takes_scratch) te_vk_line(shader, "const u64 scratch = u64(word(%d));", word++);
    if (te_vk_can_fault(kernel)) te_vk_line(shader, "const u64 fault_flag = u64(word(%d));", word);
}

static void heed_guards(te_vk_shader *shader) {
    const te_kernel *kernel = shader->kernel;
    te_vk_line(shader, "bool guards_hold = true;");
    for (int i = te_first_guard(kernel); i < kernel->access_count; i++)
        te_vk_line(shader, "guards_hold = guards_hold && load_bool(base%d);", i);
    te_vk_line(shader, "if (%sguards_hold) return;", kernel->is_careful ? "" : "!");
}

void te_vk_begin_main(te_vk_shader *shader, int group_size) {
    shader->group_size = group_size;
    te_vk_line(shader, "void main() {");
    te_vk_line(shader, "const uint turn = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;");
    te_vk_line(shader, "if (turn >= uint(abs(group_count))) return;");
    te_vk_line(shader, "const uint flat_group = group_count < 0 ? ~(turn + uint(group_count)) : turn;");
    if (shader->form.variant & TE_VK_TABLE)
        find_row(shader);
    else
        te_vk_line(shader, "const index group = index(flat_group);");
    te_vk_line(shader, "const int thread = int(%s);",
               te_vk_uses_subgroups(&shader->form) ? "subgroup_thread()" : "gl_LocalInvocationIndex");
    read_arguments(shader);
    if (shader->kernel->guard_count) heed_guards(shader);
}

static void preserve_special_values(te_text *out, int bits) {
    te_text_line(out, "spirv_execution_mode(capabilities = [4466], 4461, %d); // SignedZeroInfNanPreserve", bits);
}

static void print_header(const te_vk_shader *shader, te_text *out) {
    const te_vk_form *form = &shader->form;
    te_text_print(out, "%s", preamble);
    if (form->limits->keeps_special_f32) preserve_special_values(out, 32);
    if (form->limits->keeps_special_f64 && te_kernel_uses_type(form->kernel, TE_F64)) preserve_special_values(out, 64);
    te_text_line(out, "#define DIVIDES_EXACTLY %s", form->limits->divides_exactly ? "true" : "false");
    int index_bits = form->variant & TE_VK_WIDE ? 64 : 32;
    te_text_line(out, "#define index i%d\n#define uindex u%d", index_bits, index_bits);
    te_text_line(out, "#define GROUP %d\nlayout(local_size_x = GROUP) in;", shader->group_size);
    te_text_print(out, "layout(push_constant) uniform Arguments { int group_count; uint step; ");
    if (form->variant & TE_VK_TABLE) {
        te_text_line(out, "u64 table; uint row_count; };");
        te_text_line(out, "#define word(number) Word(arguments + 8 * (%d + number)).value\n", TE_VK_ROW_HEADER);
    } else {
        te_text_line(out, "i64 words[%d]; };", te_vk_argument_count(form->kernel));
        te_text_line(out, "#define word(number) words[number]\n");
    }
}

static void mark_scored(te_vk_shader *shader) {
    for (int i = 0; i < shader->kernel->instr_count; i++) {
        const te_instr *instr = &shader->kernel->instrs[i];
        shader->values[i].is_scored = instr->kind == TE_INSTR_SCORE;
        for (int a = 0; a < TE_MAX_ARGS && !te_instr_spans_loop(instr); a++)
            shader->values[i].is_scored |= instr->arg[a] != TE_NO_ARG && shader->values[instr->arg[a]].is_scored;
    }
}

void te_vk_emit(const te_vk_form *form, te_text *source) {
    size_t count = (size_t)form->kernel->instr_count;
    te_text code = {};
    te_vk_shader shader = {.form = *form, .kernel = form->kernel, .out = &code, .live = "true"};
    shader.values = te_calloc(count, sizeof *shader.values);
    shader.known = te_calloc(2 * count, sizeof *shader.known);
    if (shader.values && shader.known) {
        shader.needed = shader.known + count;
        mark_scored(&shader);
        for (int i = 0; i < form->kernel->instr_count; i++)
            if (te_kernel_introduces_snippet(form->kernel, i))
                te_source_snippet(&code, &form->kernel->instrs[i], "", true);
        te_vk_skeleton_of(form->kernel)->emit(&shader);
        te_vk_close(&shader);
        print_header(&shader, source);
        te_source_link(source, te_text_string(&code), (const char *const[]){library, nullptr});
        te_text_append(source, code.data, code.length);
    }
    if (!shader.needed || code.failed) source->failed = true;
    te_text_free(&code);
    free(shader.values);
    free(shader.known);
}
