// The context, and what the files of the runtime share.
#ifndef TE_RUNTIME_CONTEXT_H
#define TE_RUNTIME_CONTEXT_H

#include "cache/plans.h"
#include "graph/call.h"
#include "lower/convoy.h"
#include "runtime/profile.h"

#include <tensorexpr/tensor.h>

// A plan with the sizes, numbers and memory of one program. Its lists are reused from run to run.
typedef struct {
    te_cached_plan *plan;
    te_number_list sizes, rows;
    TE_LIST(uint64_t) addresses; // of each storage
    TE_LIST(te_launch) launches;
    te_convoys convoys;
    te_memory temporaries; // of 0 bytes if there are none
} te_bound_plan;

struct te_context {
    te_graph graph; // first: see te_graph_of
    te_device *device;
    te_kernel_cache kernels;
    te_plan_cache plans;
    te_mode mode;
    bool prints_plans;
    int64_t launches, plans_built, plan_hits, bytes_live, bytes_peak, most_bytes;
    te_text description;
    te_profile *profile; // or NULL

    te_program program; // the one being run
    te_bound_plan bound;
    TE_LIST(te_buffer *) new_buffers; // for each storage of `bound`

    te_recycler spare_buffers;
    struct te_wrapping *wrappings, *stray_wrappings;
    void *disjoint_wrappings; // a tree of tsearch
    uint64_t wrappings_made;
    struct te_lender *lender; // NULL until memory is lent
    te_plan *compiled_plans;
    uint64_t forbidden_record; // by te_forbid_compile
    char forbidder[64];
    te_reading *readings;
};

static inline te_context *te_context_of_graph(te_graph *graph) { return (te_context *)graph; }

#define TE_REQUIRE(pointer, what)                                                                                      \
    do {                                                                                                               \
        if (!(pointer)) return te_fail(TE_ERR_ARGUMENT, "%s: %s is NULL", __func__, what);                             \
    } while (0)

#define TE_REQUIRE_CONTEXT(ctx)                                                                                        \
    do {                                                                                                               \
        if (ctx) break;                                                                                                \
        (void)te_blame(__func__, te_fail_no_context());                                                                \
        return TE_ERR_ARGUMENT;                                                                                        \
    } while (0)

// --- bind.c ---

// Finds or makes the plan of the context's program, and takes the memory for its temporaries.
te_status te_bind_plan(te_context *ctx, te_bound_plan *bound);

// Fills in the launches and loads their code, once the addresses of inputs and outputs are set.
te_status te_bind_launches(te_context *ctx, te_bound_plan *bound);

te_status te_bound_plan_submit(te_context *ctx, const te_bound_plan *bound);
void te_bound_plan_drop_temporaries(te_context *ctx, te_bound_plan *bound);
void te_bound_plan_free(te_context *ctx, te_bound_plan *bound);

// --- force.c ---

// Empties the context's program, and returns it.
te_program *te_begin_program(te_context *ctx);

// Surveys and runs the context's program, and gives its nodes their fates; or changes nothing.
te_status te_run_program(te_context *ctx);

// Adds what te_eval(tensor) computes.
te_status te_add_evaluation(te_program *program, te_tensor *tensor);

// Stores a node, which keeps its history.
te_status te_force(te_node *node);

// Waits for the device, and reports an index fault.
te_status te_finish(te_context *ctx);
te_status te_check_fault(te_context *ctx);

// --- commit.c ---

typedef enum { TE_FOR_COMMIT, TE_FOR_DUMP, TE_FOR_COMPILE } te_purpose;

// Adds the writes and kept tensors of the open records.
te_status te_add_records(te_context *ctx, te_purpose purpose);

// Whether anything can read a written variable once the open records have closed.
bool te_outlives_records(const te_tensor *variable);

// Of a variable's entries in the undo log, the first holds its value from before the outermost record.
static inline bool te_is_first_write(te_binding write) { return write.written_at == 0; }

// te_assign, of a node.
te_status te_assign_node(te_tensor *target, te_node *value);

// Gives a variable a new node of its own shape and type, or fails if that is NULL. Outside a record it runs at once.
te_status te_write_variable(te_tensor *variable, te_node *value);

// --- host.c ---

// A stored node with a copy of `data`.
te_node *te_node_from_host(te_context *ctx, te_dtype type, const te_shape *shape, const void *data);

// Evaluates `tensor`, and returns a node that stores its elements in row-major order.
te_node *te_tensor_stored(te_tensor *tensor);

// te_read, for the public function `name`.
te_status te_read_as(const char *name, te_tensor *tensor, void *out, size_t bytes);

// --- Ending a context ---

void te_free_compiled_plans(te_context *ctx);
void te_free_readings(te_context *ctx);

#endif
