#include "backend_cpu/machine.h"

#include "backend_cpu/library.h"
#include "base/alloc.h"
#include "base/error.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FOR_NUMBERS(name, isa)                                                                                         \
    te_##name##_##isa##_i32, te_##name##_##isa##_i64, te_##name##_##isa##_f32, te_##name##_##isa##_f64
#define BY_TYPE(name, isa)                                                                                             \
    {[TE_I32] = te_##name##_##isa##_i32,                                                                               \
     [TE_I64] = te_##name##_##isa##_i64,                                                                               \
     [TE_F32] = te_##name##_##isa##_f32,                                                                               \
     [TE_F64] = te_##name##_##isa##_f64}
#define FOR_SIZES(name, isa)                                                                                           \
    te_##name##_##isa##_i8, te_##name##_##isa##_i16, te_##name##_##isa##_i32, te_##name##_##isa##_i64
#define DECLARE_ROUTINES(isa)                                                                                          \
    te_copy_routine FOR_SIZES(copy, isa);                                                                              \
    te_unzip_routine FOR_SIZES(unzip, isa);                                                                            \
    te_multiply_routine FOR_NUMBERS(multiply, isa);                                                                    \
    te_merge_routine FOR_NUMBERS(merge, isa);                                                                          \
    te_key_routine FOR_NUMBERS(keys, isa);                                                                             \
    te_rank_routine te_rank_##isa##_i64
#define ROUTINES(isa)                                                                                                  \
    .copy = {FOR_SIZES(copy, isa)}, .unzip = {FOR_SIZES(unzip, isa)}, .multiply = BY_TYPE(multiply, isa),              \
    .merge = BY_TYPE(merge, isa), .keys = BY_TYPE(keys, isa), .rank = te_rank_##isa##_i64

DECLARE_ROUTINES(base);

#if defined(__x86_64__)

DECLARE_ROUTINES(avx2);
DECLARE_ROUTINES(avx512);

// Each needs all that those before it need.
static const te_isa isas[] = {
    {.name = "sse2", .vector_bytes = 16, .registers = 16, .flags = {"-march=x86-64"}, ROUTINES(base)},
    {.name = "avx2",
     .vector_bytes = 32,
     .registers = 16,
     .has_f16c = true,
     .flags = {"-march=x86-64", "-mtune=haswell", "-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2"},
     .arithmetic = {te_cpu_avx2_text, te_cpu_x86_text},
     .memory = {te_cpu_avx2_memory_text, te_cpu_x86_memory_text},
     ROUTINES(avx2)},
    {.name = "avx512",
     .vector_bytes = 64,
     .registers = 32,
     .has_mask_registers = true,
     .has_f16c = true,
     .flags = {"-march=x86-64", "-mtune=skylake-avx512", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mfma", "-mf16c",
               "-mbmi", "-mbmi2", "-mprefer-vector-width=512"},
     .arithmetic = {te_cpu_avx512_text, te_cpu_x86_text},
     .memory = {te_cpu_avx512_memory_text, te_cpu_x86_memory_text},
     ROUTINES(avx512)}};

// Every processor with AVX2, FMA and BMI2 has F16C and BMI1 too.
static size_t best_isa() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return 0;
    bool has_avx512 =
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return has_avx512 ? 2 : 1;
}

static bool is_intel_avx512(const te_isa *isa) { return isa->has_mask_registers && __builtin_cpu_is("intel"); }

#else

#if defined(__aarch64__)
static const te_isa isas[] = {
    {.name = "neon", .vector_bytes = 16, .registers = 32, .arithmetic = {te_cpu_neon_text}, ROUTINES(base)}};
#else
static const te_isa isas[] = {{.name = "portable", .vector_bytes = 16, .registers = 32, ROUTINES(base)}};
#endif

static size_t best_isa() { return 0; }

static bool is_intel_avx512(const te_isa *) { return false; }

#endif

static te_status choose_isa(te_machine *machine) {
    const char *wanted = getenv("TE_CPU_ISA");
    size_t best = best_isa();
    machine->isa = &isas[best];
    bool is_capped = wanted && *wanted;
    machine->units = !is_capped && isas[best].has_mask_registers ? te_find_matrix_units() : (te_matrix_units){};
    if (!is_capped) return TE_OK;
    for (size_t i = 0; i < TE_COUNT_OF(isas); i++) {
        if (strcmp(wanted, isas[i].name) != 0) continue;
        if (i < best) machine->isa = &isas[i];
        return TE_OK;
    }
    return te_fail(TE_ERR_ARGUMENT, "TE_CPU_ISA is \"%.40s\", but must be %s", wanted,
                   TE_COUNT_OF(isas) > 1 ? "sse2, avx2 or avx512" : isas[0].name);
}

// Linux lists the caches as level 1 data, level 1 instructions, level 2 and level 3.
static int64_t cache_bytes(int index, int sysconf_name, int64_t usual) {
    char text[80];
    (void)snprintf(text, sizeof text, "/sys/devices/system/cpu/cpu0/cache/index%d/size", index);
    FILE *file = fopen(text, "re");
    int64_t bytes = file && fgets(text, sizeof text, file) ? strtoll(text, nullptr, 10) * 1024 : sysconf(sysconf_name);
    if (file) (void)fclose(file);
    return bytes >= usual / 8 ? bytes : usual;
}

#ifndef _SC_LEVEL1_DCACHE_SIZE
enum { _SC_LEVEL1_DCACHE_SIZE = -1, _SC_LEVEL2_CACHE_SIZE = -1, _SC_LEVEL3_CACHE_SIZE = -1 };
#endif

enum { MOST_BAND_KILOBYTES = 1 << 20 };

static te_status choose_bands(te_machine *machine) {
    const char *wanted = getenv("TE_CPU_BAND_KILOBYTES");
    machine->bands =
        (te_band_sizes){machine->level2_bytes / 2, te_min64(machine->last_level_bytes, TE_SURE_LAST_LEVEL)};
    if (!wanted || !*wanted) return TE_OK;
    char *end = nullptr;
    long long kilobytes = strtoll(wanted, &end, 10);
    if (*end || kilobytes < 0 || kilobytes > MOST_BAND_KILOBYTES)
        return te_fail(TE_ERR_ARGUMENT, "TE_CPU_BAND_KILOBYTES is \"%.40s\", but must be from 0 to %d", wanted,
                       MOST_BAND_KILOBYTES);
    machine->bands = (te_band_sizes){kilobytes * 1024, kilobytes * 1024 * TE_ENOUGH_BANDS};
    return TE_OK;
}

te_status te_machine_detect(te_machine *machine) {
    machine->level1_bytes = cache_bytes(0, _SC_LEVEL1_DCACHE_SIZE, 32 << 10);
    machine->level2_bytes = cache_bytes(2, _SC_LEVEL2_CACHE_SIZE, 1 << 20);
    machine->last_level_bytes = cache_bytes(3, _SC_LEVEL3_CACHE_SIZE, 8 << 20);
    machine->memory_bytes = te_max64(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), 1 << 30);
    TE_TRY(choose_isa(machine));
    machine->has_quick_gathers = machine->has_quick_straddles = is_intel_avx512(machine->isa);
    return choose_bands(machine);
}
