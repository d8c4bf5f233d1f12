// Nodes: the immutable, counted values that expressions are made of.
#ifndef TE_GRAPH_NODE_H
#define TE_GRAPH_NODE_H

#include "base/dtype.h"
#include "base/op.h"
#include "base/shape.h"

typedef struct te_graph te_graph;
typedef struct te_node te_node;

enum { TE_MAX_INPUTS = 3, TE_MAX_PARAMS = 2 * TE_MAX_RANK, TE_NO_AXIS = 0xF };

// A *label* ties an axis of one shape to an axis of another.
typedef enum : uint8_t {
    TE_NODE_STORED,  // a plain value: only its buffer, or nothing if it is empty
    TE_NODE_NUMBER,  // `number`, of rank 0 and a widened type. Unless `op` is 0, it is the literal op - 1.
    TE_NODE_BLANK,   // any contents
    TE_NODE_ARANGE,  // i64: each element's row-major position
    TE_NODE_MAP,     // `op` on the inputs, which broadcast and are held in the type that it computes in
    TE_NODE_COPY,    // in[0]; `op` is a te_copy_rule
    TE_NODE_SOFTMAX, // of in[0], within a fold. Only the planner makes it.
    // Axis i runs along the input's axis label[0][i], or along none, by steps of params[i]. The input's axis j starts
    // at params[rank + j].
    TE_NODE_VIEW,
    TE_NODE_RESHAPE,
    TE_NODE_PAD,  // in[1], which broadcasts, with in[0] laid over it from params[0] along `axis`
    TE_NODE_TAKE, // in[0] at the positions in[1] along `axis`; their other axes broadcast
    // Axis j of input k is the result's axis label[k][j], or a reduced axis if that is TE_MAX_RANK or more.
    TE_NODE_REDUCE, // folds in[0] by `op`
    TE_NODE_DOT,    // sums in[0] * in[1]; `op` is a te_dot_form
    TE_NODE_SCAN,   // running sums along `axis`
    TE_NODE_SORT,   // the i64 positions that sort in[0] along `axis`, by `op`: LT or GT
    // in[0], which is the maximum or the sum (`op`) within the softmax of in[1], a DOT whose fold gives it for free.
    TE_NODE_STATISTIC,
    TE_NODE_LIST, // in[0] after the entries of in[1], if there is one; `op` is a te_entry_role
    // A use of the operator label[0]. The list in[0] has its inputs, its outputs, its attributes and its invocations.
    // The outputs of an opaque operator are BLANKs, which give only their shapes.
    TE_NODE_CALL,
    TE_NODE_RESULT, // output label[0] of the CALL in[0]
    // in[0] with element [i, j, ..] of in[1] at the row-major position params[r] + i * params[0] + j * params[1] + ..,
    // where r is the rank of in[1]. `op` is a te_update_rule.
    TE_NODE_UPDATE,
    // As UPDATE, but along `axis` the position is in[2], which broadcasts, times params[r + 1], and must be below
    // params[r + 2]. `op` is ADD or SELECT.
    TE_NODE_SCATTER
} te_node_kind;

typedef enum { TE_ENTRY_INPUT, TE_ENTRY_OTHER } te_entry_role;

// How a gradient passes a COPY. From TE_COPY_SOFTMAX on it goes straight to in[1], the operand of the function of the
// axes label[0] that in[0] computes.
typedef enum {
    TE_COPY_PLAIN,
    TE_COPY_DETACHED,
    TE_COPY_ASSIGNED,   // what it was computed from is no part of its history
    TE_COPY_LAID_OUT,   // as a plain one, but the planner stores it
    TE_COPY_RECOMPUTED, // the gradient recomputes it from the starts that in[1] lists
    TE_COPY_AFTER,      // whatever reads it runs after in[1] is stored
    TE_COPY_SOFTMAX,
    TE_COPY_LOG_SOFTMAX,
    TE_COPY_LOGSUMEXP,
    TE_COPY_VARIANCE
} te_copy_rule;

typedef enum {
    TE_DOT_PLAIN,
    // In input `axis`, -0 is a *hole*, whose term is left out. The bool scalar in[2] says that the other input is all
    // finite, and so that holes may be multiplied like any zero.
    TE_DOT_HOLED,
    // From here on, in[0] is worth computing tile by tile, and is 0 wherever the scores in[2] are -inf.
    TE_DOT_STREAMED,
    TE_DOT_SOFTMAX // in[0] is linear in the softmax of in[2], and `axis` is the te_path from the one to the other
} te_dot_form;

// Up to seven steps down through elementwise nodes, one bit each from the lowest on, below a leading 1.
typedef unsigned te_path;
enum { TE_PATH_END = 1, TE_PATH_LIMIT = 256 };

// The input that a path's next step leads to, from a node with `input_count` of them. It is never a condition.
static inline int te_path_input(te_path path, int input_count) { return (int)(path & 1) + (input_count == 3); }

// What the `axis` of a MAP may say.
enum {
    TE_TIES_TO_FIRST = 1, // of a MAXIMUM or MINIMUM: at a tie the whole gradient goes to in[0]
    TE_MEAN_OF_SUM        // of a DIV: in[1] is the number of elements that in[0] sums
};

typedef enum {
    TE_UPDATE_ASSIGNED, // passes no gradient
    TE_UPDATE_PART      // passes all of it to in[0] too, which is a BLANK where it is written, or is added to
} te_update_rule;

// Memory that holds a node's elements in row-major order. The runtime extends it.
typedef struct te_buffer {
    void (*release)(struct te_buffer *buffer);
    te_node *owner;
    te_tensor *wrapper; // of wrapped memory: the tensor whose writes land here, while it lives
} te_buffer;

enum {
    TE_NODE_NAMED = 1,    // it is or was a tensor's value, so a gradient may be asked of it
    TE_NODE_FORCED = 2,   // the user asked for it to be stored
    TE_NODE_COMPUTED = 4, // a kernel has computed it, without storing it
    TE_NODE_CACHED = 8,   // stored only to save work; the buffer may be dropped
    TE_NODE_HAS_PARAMS = 16,
    TE_NODE_NEVER_CACHED = 32, // folds recompute it, or it is no tensor
    TE_NODE_PLAIN = 64         // to gradients it has no history, though its open record still needs its inputs
};

struct te_node {
    te_graph *graph;
    te_node *next; // among the temporaries, and then among the nodes being freed
    te_node_kind kind;
    uint8_t op, dtype, axis;
    uint8_t flags, input_count, param_count;
    uint32_t refs;
    uint32_t mark;   // scratch for a walk, valid only if the walk's own list agrees
    uint64_t record; // the outermost record that was open when it was made, or 0
    union {
        uint32_t label[2]; // four bits per axis
        te_arg number;
    };
    te_node *in[TE_MAX_INPUTS];
    te_buffer *buffer;
    int64_t count; // of elements
    te_shape shape;
    int64_t params[];
};

static inline int te_label(uint32_t labels, int axis) { return (int)(labels >> (4 * axis)) & 0xF; }
static inline uint32_t te_labelled(int axis, int label) { return (uint32_t)label << (4 * axis); }

static inline bool te_node_is_stored(const te_node *node) { return node->buffer || node->kind == TE_NODE_STORED; }
static inline bool te_node_is_plain(const te_node *node) {
    return node->kind == TE_NODE_STORED || (node->flags & TE_NODE_PLAIN);
}
static inline size_t te_node_bytes(const te_node *node) { return (size_t)node->count * te_dtype_size(node->dtype); }
#define TE_NODE_TEXT(node) (te_type_text((te_dtype)(node)->dtype, &(node)->shape).text)

// Makes a node with no inputs. It is a temporary: it lives until the public call ends, unless something retains it.
// Like every function that makes nodes it returns NULL on failure, with the last error set.
te_node *te_node_new(te_graph *graph, te_node_kind kind, te_dtype type, const te_shape *shape);

// The same, in the shape of `model`.
te_node *te_node_like(const te_node *model, te_node_kind kind, te_dtype type);

// A temporary like `node`, but with no inputs and no buffer.
te_node *te_node_clone(const te_node *node);

// Appends an input. Returns `node`, which may be NULL.
static inline te_node *te_node_link(te_node *node, te_node *input) {
    if (!node) return nullptr;
    node->in[node->input_count++] = input;
    input->refs++;
    return node;
}

// Nodes lie in the order in which they were made, so a walk that goes back in time will soon meet those before this
// one, and one that goes forwards those after it. `direction` is -1 or 1.
static inline void te_node_prefetch(const te_node *node, int direction) {
    enum { NODES_AHEAD = 48, LINES = 5, LINE_BYTES = 64 };
    uintptr_t ahead = (uintptr_t)node + (uintptr_t)(direction * NODES_AHEAD) * sizeof *node;
    for (uintptr_t line = 0; line < LINES; line++)
        __builtin_prefetch((const void *)(ahead + line * LINE_BYTES)); // NOLINT(performance-no-int-to-ptr): any address
}

static inline te_node *te_node_retain(te_node *node) {
    node->refs++;
    return node;
}

void te_node_destroy(te_node *node);

static inline void te_node_release(te_node *node) {
    if (--node->refs == 0) te_node_destroy(node);
}

// Gives the node `buffer`, which may be NULL, and returns the one it had.
te_buffer *te_node_swap_buffer(te_node *node, te_buffer *buffer);

// Makes a stored or empty node a plain value.
void te_node_forget_history(te_node *node);

void te_release_temporaries(te_graph *graph);

#endif
