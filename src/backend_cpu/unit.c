// The translation unit around a kernel's sweeps.
#include "backend_cpu/emit.h"

#include "backend_cpu/custom.h"
#include "backend_cpu/library.h"
#include "kernel/source.h"

static void print_prelude(te_text *out, const te_isa *isa, const te_kernel *kernel, int lanes) {
    int pieces = lanes * 8 / isa->vector_bytes;
    te_text_print(out, "// A %s kernel for %s.\n#define LANES %d\n#define PIECES %d\n#define LANE_NUMBERS 0",
                  te_kernel_kind_name(kernel->kind), isa->name, lanes, pieces);
    for (int lane = 1; lane < lanes; lane++) te_text_print(out, ", %d", lane);
    te_text_print(out, "\n%s", te_cpu_prelude_text);
    if (isa->has_mask_registers)
        te_text_print(out, "typedef unsigned %s b32;\n", lanes > 8 ? "short" : "char");
    else
        te_text_print(out, "typedef %s b32;\n", pieces == 1 ? "i64" : "i32");
    te_text_print(out, "typedef struct { i64_halves position; b32 strays; } resolution;\n"
                       "typedef struct { long position, stray; b32 strays; } one_resolution;\n\n");
}

// AddressSanitizer sees only the memory that plain C touches.
static void link_libraries(te_text *out, const te_isa *isa, int lanes, const char *sweeps) {
    const char *candidates[] = {TE_SANITIZED ? nullptr : isa->memory[0],
                                TE_SANITIZED ? nullptr : isa->memory[1],
                                isa->has_f16c && lanes >= 8 ? te_cpu_f16c_text : nullptr,
                                isa->arithmetic[0],
                                isa->arithmetic[1],
                                te_cpu_portable_text,
                                te_cpu_portable_memory_text,
                                te_cpu_rare_text};
    const char *libraries[TE_COUNT_OF(candidates) + 1] = {};
    for (size_t i = 0, count = 0; i < TE_COUNT_OF(candidates); i++)
        if (candidates[i]) libraries[count++] = candidates[i];
    te_source_link(out, sweeps, libraries);
}

void te_emit_unit(te_text *out, const te_isa *isa, const te_kernel *kernel, int lanes, const te_text *sweeps) {
    te_emit_snippet_options(out, kernel);
    print_prelude(out, isa, kernel, lanes);
    link_libraries(out, isa, lanes, te_text_string(sweeps));
    te_emit_snippets(out, kernel);
    te_text_append(out, te_text_string(sweeps), sweeps->length);
    out->failed |= sweeps->failed;
}

void te_emit_code(te_text *out, const te_isa *isa, const te_kernel *kernel, const te_code *code) {
    te_text sweeps = {};
    for (size_t s = 0; s < code->sweeps.count; s++) {
        if (!te_has_function(&code->sweeps.items[s])) continue;
        if (sweeps.length) te_text_print(&sweeps, "\n");
        te_emit_sweep(&sweeps, isa, kernel, code, s, te_sweep_name(0, s).text);
    }
    te_emit_unit(out, isa, kernel, code->lanes, &sweeps);
    te_text_free(&sweeps);
}
