// The process's registered operators, and how kernels hold them.
#ifndef TE_KERNEL_CUSTOM_H
#define TE_KERNEL_CUSTOM_H

#include "base/text.h"
#include "kernel/kernel.h"

#include <tensorexpr/custom.h>

// It never changes, and lives as long as the process.
struct te_operator {
    te_operator_definition definition; // with its defaults filled in
    int id;
};

const te_operator *te_operator_with_id(int id);

// The operator of an instruction with TE_OP_CUSTOM, else NULL.
static inline const te_operator *te_operator_of(const te_instr *instr) {
    return instr->kind == TE_INSTR_OP && instr->op == TE_OP_CUSTOM ? te_operator_with_id(instr->slot) : nullptr;
}

// Whether instruction `index` calls a snippet, and is the first to call that one at its type.
bool te_kernel_introduces_snippet(const te_kernel *kernel, int index);

// The length of the word, number or other character at `text`.
size_t te_snippet_token_length(const char *text);

// Prints a scalar function, `prefix`custom_<name>_<type>, of the snippet that an instruction calls. The names that it
// takes from the kernel library have that prefix too.
void te_source_snippet(te_text *out, const te_instr *instr, const char *prefix, bool is_glsl);

// Prints the names of the library's functions that this will call.
void te_source_snippet_calls(te_text *out, const te_instr *instr);

// A TE_KERNEL_OPAQUE is an instruction with TE_OP_CUSTOM, a LOAD of each input and a STORE of each output. Its row is
// the invocations, the address, rank and sizes of each of those, and the attributes.
enum { TE_ARRAY_WORDS = 2 + TE_MAX_RANK };

static inline int te_array_word(size_t array) { return 1 + (int)array * TE_ARRAY_WORDS; }

#endif
