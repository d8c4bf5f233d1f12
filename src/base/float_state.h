// The library computes in the default floating-point state, whatever rounding, flushing or traps the host has set, and
// leaves the host's state as it found it, exception flags included.
//
// The compiler may move arithmetic across these calls, unless its operands and its result are volatile.
#ifndef TE_BASE_FLOAT_STATE_H
#define TE_BASE_FLOAT_STATE_H

#include <fenv.h>

static inline fenv_t te_float_environment_enter(void) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void te_float_environment_leave(const fenv_t *saved) { fesetenv(saved); }

// Holds from this statement to the end of its block. It is for code that calls other libraries: printf and strtod take
// their rounding from the x87 unit.
#define TE_DEFAULT_FLOAT_ENVIRONMENT                                                                                   \
    __attribute__((cleanup(te_float_environment_leave), unused)) fenv_t host_environment = te_float_environment_enter()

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

typedef fenv_t te_float_state;

static inline te_float_state te_float_state_enter(void) { return te_float_environment_enter(); }
static inline void te_float_state_leave(te_float_state saved) { te_float_environment_leave(&saved); }

#endif

#endif
