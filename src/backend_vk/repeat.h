// Unrolls a shader's loops over points in its source. To a driver [[unroll]] is a hint: NVIDIA's drops it from some
// loops with branches, and then indexes their arrays by chains of comparisons, or keeps them in memory.
#ifndef TE_BACKEND_VK_REPEAT_H
#define TE_BACKEND_VK_REPEAT_H

#include "base/text.h"

// Copies the source, with each block that a line `TE_REPEAT(name, count) {` opens written `count` times. The block ends
// at the next `}` that is indented like that line.
void te_vk_repeat(const char *source, te_text *out);

#endif
