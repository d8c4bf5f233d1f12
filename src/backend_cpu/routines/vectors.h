// What routines in GCC's vector extensions share.
#ifndef TE_BACKEND_CPU_ROUTINES_VECTORS_H
#define TE_BACKEND_CPU_ROUTINES_VECTORS_H

#include "backend_cpu/routines/routines.h"

#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__clang__) || __GNUC__ >= 12
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

// The lanes that interleave two vectors of `width` lanes, from lane `from` of each.
#define ZIP_2(from, width) (from), (from) + (width)
#define ZIP_4(from, width) ZIP_2(from, width), ZIP_2((from) + 1, width)
#define ZIP_8(from, width) ZIP_4(from, width), ZIP_4((from) + 2, width)
#define ZIP_16(from, width) ZIP_8(from, width), ZIP_8((from) + 4, width)

#endif
