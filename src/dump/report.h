// What every format of a dump says, worked out once. All of it lives in the planner's arena. No string in it has a
// quote or a backslash.
#ifndef TE_DUMP_REPORT_H
#define TE_DUMP_REPORT_H

#include "lower/convoy.h"
#include "lower/planner.h"

typedef struct {
    const char *name; // of the buffer: "in", "t" (a temporary) or "out", and a number
    const char *type; // such as "f32[2,3]"
    int storage;
    bool is_in_place;
    bool is_local;      // of an output: only one band of it exists for each thread
    const char *reason; // of an output: why it is stored
    const char *remark; // of an output: why it is not in place, or NULL
} te_report_buffer;

typedef TE_ARRAY(te_report_buffer) te_report_buffers;

// A launch, by its first row.
typedef struct {
    te_launch launch;
    const char *variant;
    const char *loops; // such as "32 lines of 784"
    const char *bands; // such as "in 64 bands, each through kernels 1 to 2"; or NULL
    te_report_buffers inputs, outputs;
    TE_ARRAY(const char *) formulas;
    double bytes; // of all rows
    te_group *const *groups;
} te_report_step;

typedef struct {
    te_planner *planner;
    te_device *device;
    te_text scratch;
    te_convoys convoys;
    const char **names; // of each storage
    te_report_step *steps;
    int step_count;
    double bytes, eager_bytes, temporary_bytes;
    int eager_launches;
} te_report;

// Moves the scratch text into the arena.
const char *te_report_take_text(te_report *report);

// Writes the step's kernel in infix.
void te_report_formulas(te_report *report, te_report_step *step);

void te_report_as_text(const te_report *report, te_text *out);
void te_report_as_source(const te_report *report, te_text *out);
void te_report_as_dot(const te_report *report, te_text *out);
void te_report_as_json(const te_report *report, te_text *out);

#endif
