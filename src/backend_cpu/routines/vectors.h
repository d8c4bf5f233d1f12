// What routines in GCC's vector extensions share.
#ifndef TE_BACKEND_CPU_ROUTINES_VECTORS_H
#define TE_BACKEND_CPU_ROUTINES_VECTORS_H

#include "backend_cpu/routines/routines.h"

#define INLINE [[gnu::always_inline, maybe_unused]] static inline
#define UNROLLED _Pragma("GCC unroll 16")

// The lanes that interleave two vectors of `width` lanes, from lane `from` of each.
#define ZIP_2(from, width) (from), (from) + (width)
#define ZIP_4(from, width) ZIP_2(from, width), ZIP_2((from) + 1, width)
#define ZIP_8(from, width) ZIP_4(from, width), ZIP_4((from) + 2, width)
#define ZIP_16(from, width) ZIP_8(from, width), ZIP_8((from) + 4, width)

#endif
