// The skeleton of a user's opaque operator: its statements, once for each invocation.
#include "backend_vk/shader.h"
#include "kernel/custom.h"

static uint32_t choose(const te_vk_limits *, const te_launch *) { return 0; }

static void name(const te_vk_form *, te_text *out) { te_text_print(out, "the operator's own GLSL"); }

static void schedule(const te_vk_form *, const int64_t *row, te_vk_schedule *out) {
    out->step_count = 1;
    out->groups[0] = te_divide_up(row[0], TE_VK_GROUP);
}

static void define_array(te_vk_shader *shader, size_t array, const char *kind, size_t number) {
    const te_instr *instr = &shader->kernel->instrs[1 + array];
    const char *type = te_dtype_name(instr->type);
    te_phrase address = te_say("element(base%zu, k, %zu)", array, te_dtype_size(instr->type));
    const char *held = te_source_type(instr->type);
    te_phrase value = te_say("%s(value)", held);
    if (te_dtype_widened(instr->type) != instr->type) value = te_say("%s_from_%s(%s)", type, held, value.text);
    if (instr->kind == TE_INSTR_LOAD)
        te_vk_line(shader, "#define in%zu(k) load_%s(%s)", number, type, address.text);
    else
        te_vk_line(shader, "#define out%zu(k, value) store_%s(%s, %s)", number, type, address.text, value.text);
    te_vk_line(shader, "#define %s%zu_dim(axis) int(word(%d + (axis)))", kind, number, te_array_word(array) + 2);
}

static void emit(te_vk_shader *shader) {
    const te_operator_definition *definition = &te_operator_of(shader->kernel->instrs)->definition;
    te_vk_line(shader, "// %s, version %d", definition->name, definition->version);
    for (size_t k = 0; k < definition->input_count; k++) define_array(shader, k, "in", k);
    for (size_t k = 0; k < definition->output_count; k++) define_array(shader, definition->input_count + k, "out", k);
    te_vk_line(shader, "#define attribute(k) int(word(%d + (k)))\n",
               te_array_word(definition->input_count + definition->output_count));
    te_vk_begin_main(shader, TE_VK_GROUP);
    te_vk_line(shader, "if (group * GROUP + thread >= n0) return;");
    te_vk_line(shader, "const int i = int(group * GROUP + thread);");
    te_text_print(shader->out, "#undef index\n    {\n#line 1\n%s\n    }\n", definition->glsl);
}

const te_vk_skeleton te_vk_opaque = {.choose = choose, .name = name, .schedule = schedule, .emit = emit};
