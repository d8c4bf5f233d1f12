// This library as a subject. A step builds the expression anew, as a user's loop would.
#ifndef BENCH_OURS_H
#define BENCH_OURS_H

#include "subject.h"

const bench_subject *bench_ours(te_context *ctx);

#endif
