#include "backend_cpu/library.h"

const char te_cpu_prelude_text[] = {
#embed "library/prelude.txt" suffix(, '\n', 0)
};
const char te_cpu_portable_text[] = {
#embed "library/portable.txt" suffix(, '\n', 0)
};
const char te_cpu_portable_memory_text[] = {
#embed "library/portable_memory.txt" suffix(, '\n', 0)
};
const char te_cpu_rare_text[] = {
#embed "library/rare.txt" suffix(, '\n', 0)
};
const char te_cpu_scalar_text[] = {
#embed "library/scalar.txt" suffix(, '\n', 0)
};
const char te_cpu_x86_text[] = {
#embed "library/x86.txt" suffix(, '\n', 0)
};
const char te_cpu_x86_memory_text[] = {
#embed "library/x86_memory.txt" suffix(, '\n', 0)
};
const char te_cpu_f16c_text[] = {
#embed "library/f16c.txt" suffix(, '\n', 0)
};
const char te_cpu_avx2_text[] = {
#embed "library/avx2.txt" suffix(, '\n', 0)
};
const char te_cpu_avx2_memory_text[] = {
#embed "library/avx2_memory.txt" suffix(, '\n', 0)
};
const char te_cpu_avx512_text[] = {
#embed "library/avx512.txt" suffix(, '\n', 0)
};
const char te_cpu_avx512_memory_text[] = {
#embed "library/avx512_memory.txt" suffix(, '\n', 0)
};
const char te_cpu_neon_text[] = {
#embed "library/neon.txt" suffix(, '\n', 0)
};
