// The files of library/, as strings.
#ifndef TE_BACKEND_CPU_LIBRARY_H
#define TE_BACKEND_CPU_LIBRARY_H

extern const char te_cpu_prelude_text[], te_cpu_portable_text[], te_cpu_portable_memory_text[], te_cpu_rare_text[],
    te_cpu_scalar_text[], te_cpu_x86_text[], te_cpu_x86_memory_text[], te_cpu_f16c_text[], te_cpu_avx2_text[],
    te_cpu_avx2_memory_text[], te_cpu_avx512_text[], te_cpu_avx512_memory_text[], te_cpu_neon_text[];

#endif
