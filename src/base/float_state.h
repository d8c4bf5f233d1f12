// The library computes in the default floating-point state, whatever rounding, flushing or traps the host has set, and
// leaves the host's state as it found it, exception flags included.
//
// The compiler may move arithmetic across these calls, unless its operands and its result are volatile.
#ifndef TE_BASE_FLOAT_STATE_H
#define TE_BASE_FLOAT_STATE_H

#include <fenv.h>

static inline fenv_t te_fenv_enter() {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

// Holds from this statement to the end of its block. It is for code that calls other libraries: printf and strtod take
// their rounding from the x87 unit.
#define TE_DEFAULT_FLOAT_ENVIRONMENT                                                                                   \
    [[gnu::cleanup(te_float_environment_leave), maybe_unused]] te_float_environment host_environment =                 \
        te_float_environment_enter()

#if defined(__x86_64__)

// Much quicker than <fenv.h>, which also saves the x87 unit that no kernel uses.
typedef unsigned te_float_state;
enum { TE_MXCSR_DEFAULT = 0x1F80, TE_MXCSR_FLAGS = 0x3F };

static inline te_float_state te_float_state_enter() {
    te_float_state saved = __builtin_ia32_stmxcsr();
    if ((saved & ~(unsigned)TE_MXCSR_FLAGS) != TE_MXCSR_DEFAULT) __builtin_ia32_ldmxcsr(TE_MXCSR_DEFAULT);
    return saved;
}

static inline void te_float_state_leave(te_float_state saved) {
    if (__builtin_ia32_stmxcsr() != saved) __builtin_ia32_ldmxcsr(saved);
}

// Saving the x87 unit takes hundreds of cycles, and few hosts use it.
typedef struct {
    bool is_saved_whole; // else the x87 unit was as a process starts, and `vectors` is all that was saved
    te_float_state vectors;
    fenv_t whole;
} te_float_environment;

static inline bool te_x87_is_untouched() {
    enum { DEFAULT_CONTROL = 0x37F, FLAGS = 0x3F };
    unsigned short control, status;
    __asm__ volatile("fnstcw %0; fnstsw %1" : "=m"(control), "=m"(status));
    return control == DEFAULT_CONTROL && !(status & FLAGS);
}

static inline te_float_environment te_float_environment_enter() {
    if (te_x87_is_untouched()) return (te_float_environment){.vectors = te_float_state_enter()};
    return (te_float_environment){.is_saved_whole = true, .whole = te_fenv_enter()};
}

static inline void te_float_environment_leave(const te_float_environment *saved) {
    if (saved->is_saved_whole) {
        fesetenv(&saved->whole);
        return;
    }
    if (!te_x87_is_untouched()) fesetenv(FE_DFL_ENV); // which also resets the vector unit
    te_float_state_leave(saved->vectors);
}

#else

typedef fenv_t te_float_state, te_float_environment;

static inline te_float_state te_float_state_enter() { return te_fenv_enter(); }
static inline void te_float_state_leave(te_float_state saved) { fesetenv(&saved); }
static inline te_float_environment te_float_environment_enter() { return te_fenv_enter(); }
static inline void te_float_environment_leave(const te_float_environment *saved) { fesetenv(saved); }

#endif

#endif
