#include "backend_vk/matrices.h"

static const struct {
    const char *element, *sum, *extension;
} spellings[TE_DTYPE_COUNT] = {[TE_I8] = {"int8_t", "int", "GL_EXT_shader_explicit_arithmetic_types_int8"},
                               [TE_U8] = {"uint8_t", "uint", "GL_EXT_shader_explicit_arithmetic_types_int8"},
                               [TE_F16] = {"float16_t", "float", "GL_EXT_shader_explicit_arithmetic_types_float16"},
                               [TE_BF16] = {"bfloat16_t", "float", "GL_EXT_bfloat16"}};

bool te_vk_can_copy_runs(const te_kernel *kernel, int instr, te_dtype type, int loop) {
    return kernel->instrs[instr].type == type && te_vk_is_packed(kernel, &kernel->instrs[instr], loop);
}

bool te_vk_runs_are_whole(const te_launch *launch, int load, int loop) {
    const te_instr *instr = &launch->kernel->instrs[load];
    int run = te_vk_run_length((te_dtype)instr->type);
    return launch->rows[loop] % run == 0 && te_vk_runs_are_aligned(launch->kernel, instr, loop, run, launch->rows);
}

static bool device_rounds(const te_vk_shader *shader, te_dtype type) {
    return type == TE_F16 && shader->form.limits->rounds_to_f16;
}

static void declare_rounding(te_vk_shader *shader) {
    te_vk_line(shader, "spirv_execution_mode(capabilities = [4464], 4459, 16); // DenormPreserve");
    te_vk_line(shader, "spirv_execution_mode(capabilities = [4466], 4461, 16); // SignedZeroInfNanPreserve");
    te_vk_line(shader, "spirv_execution_mode(capabilities = [4467], 4462, 16); // RoundingModeRTE");
    te_vk_line(shader, "#define rounded4(x) uvec2(packFloat2x16(f16vec2((x).xy)), packFloat2x16(f16vec2((x).zw)))");
}

void te_vk_declare_matrices(te_vk_shader *shader, te_dtype type) {
    te_vk_matrix_shape shape = shader->form.limits->matrices[type];
    const char *element = spellings[type].element;
    te_vk_line(shader, "#extension GL_KHR_cooperative_matrix : require");
    te_vk_line(shader, "#extension GL_KHR_memory_scope_semantics : require");
    te_vk_line(shader, "#extension %s : require", spellings[type].extension);
    if (device_rounds(shader, type)) declare_rounding(shader);
    te_vk_line(shader, "const int SIDE = %d, STEP = %d, RUN = %d, SUBGROUP = %d;", shape.side, shape.depth,
               te_vk_run_length(type), shader->form.limits->subgroup_size);
    te_vk_line(shader, "#define Left coopmat<%s, gl_ScopeSubgroup, SIDE, STEP, gl_MatrixUseA>", element);
    te_vk_line(shader, "#define Right coopmat<%s, gl_ScopeSubgroup, STEP, SIDE, gl_MatrixUseB>", element);
    te_vk_line(shader, "#define Block coopmat<%s, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator>",
               spellings[type].sum);
}

int te_vk_unrounded(const te_vk_shader *shader, int operand, te_dtype type) {
    const te_instr *cast = &shader->kernel->instrs[operand];
    bool narrows = cast->kind == TE_INSTR_OP && cast->op == TE_OP_CAST && cast->type == type &&
                   te_held_type(shader->kernel, cast->arg[0]) == TE_F32;
    return narrows && device_rounds(shader, type) ? cast->arg[0] : operand;
}

te_phrase te_vk_run_of(const te_vk_shader *shader, te_dtype type, const char *values, const char *count) {
    te_phrase pack = device_rounds(shader, type) ? te_say("rounded4") : te_say("pack4_%s", te_dtype_name(type));
    int vectors = te_vk_run_length(type) / 4;
    te_phrase parts = te_say("%s(%s[%s * %d])", pack.text, values, count, vectors);
    for (int i = 1; i < vectors; i++)
        parts = te_say("%s, %s(%s[%s * %d + %d])", parts.text, pack.text, values, count, vectors, i);
    return te_say("uvec4(%s)", parts.text);
}

void te_vk_fetch_runs(te_vk_shader *shader, const te_vk_runs *runs) {
    if (!runs->copied) {
        te_vk_want(shader, te_vk_unrounded(shader, runs->instr, runs->type));
        te_vk_hoist(shader, ~shader->kernel->loops[TE_LOOP_PARALLEL]);
        te_vk_prefetch(shader, runs->visit);
        return;
    }
    te_vk_line(shader, "uvec4 %s_runs[%d];", runs->name, runs->visit->items);
    te_vk_clear(shader, te_say("%s_runs", runs->name).text, runs->visit->items, "uvec4");
    te_vk_line(shader, "if (%s) {", runs->visit->prefetch_if ? runs->visit->prefetch_if : "true");
    te_vk_enter(shader, runs->visit, -1);
    te_vk_indent(shader);
    te_text_print(shader->out, "if (inside%d) %s_runs[item] = Bytes16(", runs->zeroed_span, runs->name);
    te_vk_print_address(shader, runs->instr);
    te_text_print(shader->out, ").bits;\n");
    te_vk_leave(shader, runs->visit);
    te_vk_close(shader);
}

void te_vk_finish_runs(te_vk_shader *shader, const te_vk_runs *runs) {
    if (runs->copied) return;
    int points = runs->visit->items * runs->visit->lanes, count = points / te_vk_run_length(runs->type);
    int value = te_vk_unrounded(shader, runs->instr, runs->type);
    const char *held = te_source_type(runs->type);
    te_phrase values = te_say("%s_values", runs->name);
    te_vk_line(shader, "%sx4 %s[%d];", held, values.text, points / 4);
    te_vk_want(shader, value);
    te_vk_enter(shader, runs->visit, -1);
    te_vk_line(shader, "%s[point / 4][point %% 4] = inside%d ? v%d : %s(0);", values.text, runs->zeroed_span, value,
               held);
    te_vk_leave(shader, runs->visit);
    te_vk_line(shader, "uvec4 %s_runs[%d];", runs->name, count);
    te_vk_unrolled(shader, "run", count);
    te_vk_line(shader, "%s_runs[run] = %s;", runs->name, te_vk_run_of(shader, runs->type, values.text, "run").text);
    te_vk_close(shader);
}
