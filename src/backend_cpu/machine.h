// The processor that the library finds itself on.
#ifndef TE_BACKEND_CPU_MACHINE_H
#define TE_BACKEND_CPU_MACHINE_H

#include "backend_cpu/routines/routines.h"
#include "base/dtype.h"
#include "base/integer.h"
#include "kernel/band.h"

#if defined(__SANITIZE_ADDRESS__)
#define TE_SANITIZED 1
#elif defined(__has_feature)
#define TE_SANITIZED __has_feature(address_sanitizer)
#else
#define TE_SANITIZED 0
#endif

enum { TE_CACHE_LINE = 64, TE_MAX_ISA_FLAGS = 10 };

// What even one thread can count on of a larger last cache.
enum { TE_SURE_LAST_LEVEL = 32 << 20 };

typedef struct {
    const char *name;
    int vector_bytes, registers;
    bool has_mask_registers, has_f16c;
    const char *flags[TE_MAX_ISA_FLAGS];
    const char *arithmetic[2], *memory[2]; // its libraries of the kernel dialect, most specific first
    te_copy_routine *copy[4];              // for elements of 1, 2, 4 and 8 bytes
    te_unzip_routine *unzip[4];            // likewise
    te_multiply_routine *multiply[TE_DTYPE_COUNT];
    te_merge_routine *merge[TE_DTYPE_COUNT];

    te_key_routine *keys[TE_DTYPE_COUNT];
    te_rank_routine *rank;
} te_isa;

// What a processor with AVX-512 may have besides.
typedef struct {
    bool amx;                  // which Linux may yet refuse
    bool bf16_dots, byte_dots; // where they are faster than FMA
} te_matrix_units;

typedef struct {
    const te_isa *isa;
    int64_t level1_bytes, level2_bytes, last_level_bytes; // data caches
    int64_t memory_bytes;
    te_band_sizes bands;
    te_matrix_units units;
    bool has_quick_gathers;   // a gather for each element of short tuples beats a load for each tuple
    bool has_quick_straddles; // a load across two cache lines beats a shuffle; see realign.h
} te_machine;

// Picks the best instruction set that the processor has and TE_CPU_ISA allows.
te_status te_machine_detect(te_machine *machine);

te_matrix_units te_find_matrix_units();

// The unit that multiplies matrices of this type, or NULL. The first call that could find AMX asks Linux for it.
const te_matrix_unit *te_matrix_unit_for(const te_machine *machine, te_dtype type);

// Whether te_matrix_unit_for gives AMX. It may ask Linux too.
bool te_may_use_amx(const te_machine *machine);

static inline te_copy_routine *te_copy_routine_for(const te_machine *machine, int64_t element_bytes) {
    return machine->isa->copy[__builtin_ctzll((uint64_t)element_bytes)];
}

// Makes the stores that bypassed the caches visible to other threads.
static inline void te_end_streams() {
#if defined(__x86_64__)
    __builtin_ia32_sfence();
#endif
}

#endif
