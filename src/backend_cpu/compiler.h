// Generated C to machine code in this process, by the system's compiler and dynamic loader.
#ifndef TE_BACKEND_CPU_COMPILER_H
#define TE_BACKEND_CPU_COMPILER_H

#include "backend_cpu/machine.h"
#include "base/text.h"

#include <limits.h>

// Any other than GCC gets only the flags that GCC and Clang share.
typedef enum { TE_FAMILY_UNKNOWN, TE_FAMILY_GCC, TE_FAMILY_OTHER } te_compiler_family;

typedef struct {
    const te_isa *isa;
    char path[PATH_MAX];   // empty if there is no compiler
    char wanted[NAME_MAX]; // the start of TE_CC, for the error if it is not there
    int64_t bytes, modified;
    _Atomic te_compiler_family family; // learnt at the first compilation
} te_compiler;

// Looks for TE_CC, or else cc, gcc or clang. That there is none is an error only once there is something to compile.
void te_compiler_find(te_compiler *compiler, const te_isa *isa);

// Names all that a binary depends on besides its source and the compiler.
void te_compiler_name_target(const te_compiler *compiler, te_text *out);

// Names the compiler, without running it, and the flags that it gets if it is GCC. Prints nothing if there is none.
void te_compiler_identify(const te_compiler *compiler, te_text *out);

// Builds a shared object. Several threads may do so at once.
te_status te_compiler_run(te_compiler *compiler, const char *source, te_text *binary);

// Loads a shared object from memory. The handle is for dlsym and dlclose.
te_status te_load_shared_object(const te_text *binary, void **handle);

#endif
