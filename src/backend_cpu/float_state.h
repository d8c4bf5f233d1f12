// Kernels run in the default floating-point state, whatever rounding, flushing or traps the host has set, and leave the
// host's state as they found it, exception flags included.
#ifndef TE_BACKEND_CPU_FLOAT_STATE_H
#define TE_BACKEND_CPU_FLOAT_STATE_H

#if defined(__x86_64__)

// Much quicker than <fenv.h>, which also saves the x87 unit that no kernel uses.
typedef unsigned te_float_state;
enum { TE_MXCSR_DEFAULT = 0x1F80, TE_MXCSR_FLAGS = 0x3F };

static inline te_float_state te_float_state_enter(void) {
    te_float_state saved = __builtin_ia32_stmxcsr();
    if ((saved & ~(unsigned)TE_MXCSR_FLAGS) != TE_MXCSR_DEFAULT) __builtin_ia32_ldmxcsr(TE_MXCSR_DEFAULT);
    return saved;
}

static inline void te_float_state_leave(te_float_state saved) {
    if (__builtin_ia32_stmxcsr() != saved) __builtin_ia32_ldmxcsr(saved);
}

#else

#include <fenv.h>

typedef fenv_t te_float_state;

static inline te_float_state te_float_state_enter(void) {
    te_float_state saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void te_float_state_leave(te_float_state saved) { fesetenv(&saved); }

#endif

#endif
