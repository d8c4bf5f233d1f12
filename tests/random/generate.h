// Seeded random programs.
#ifndef RANDOM_GENERATE_H
#define RANDOM_GENERATE_H

#include "program.h"

typedef struct {
    bool can_wrap, has_f64;
} device_abilities;

// A program has several rounds that make the same choices of ops and wiring, as far as shapes allow, but have other
// sizes, bounds, numbers and data, so that later rounds meet the plans of earlier ones. The last repeats the first in
// eager mode.
enum { ROUNDS = 4 };

void generate(program *p, uint64_t seed, device_abilities device);

#endif
