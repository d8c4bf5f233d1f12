// One node of an ONNX graph, and the table of operators that express nodes through the public API.
#ifndef TESTS_ONNX_NODE_H
#define TESTS_ONNX_NODE_H

#include "onnx/wire.h"

enum { MOST_VALUES = 12 };

// An input that is left out is NULL.
typedef struct {
    message proto;
    int input_count, output_count;
    te_tensor *in[MOST_VALUES], *out[MOST_VALUES];
} node;

// Returns the first output, and puts any others in n->out.
typedef te_tensor *operator_function(node *n);

// OPERATOR(Name) { ... } defines and registers one, and EXPRESSION(Name, value) one whose body is an expression of its
// inputs `a` and `b`.
#define OPERATOR(name)                                                                                                 \
    static operator_function express_##name;                                                                           \
    [[gnu::constructor]] static void register_##name() { register_operator(#name, express_##name); }                   \
    static te_tensor *express_##name(node *n)
#define EXPRESSION(name, ...)                                                                                          \
    OPERATOR(name) {                                                                                                   \
        [[maybe_unused]] te_tensor *a = n->in[0], *b = n->in[1];                                                       \
        return __VA_ARGS__;                                                                                            \
    }

void register_operator(const char *name, operator_function *function);
operator_function *find_operator(const char *name);

bool has_attribute(const node *n, const char *name);
int64_t integer_attribute(const node *n, const char *name, int64_t fallback);
double real_attribute(const node *n, const char *name, double fallback);
const char *text_attribute(const node *n, const char *name, const char *fallback);
bool attribute_is(const node *n, const char *name, const char *value);
integers list_attribute(const node *n, const char *name);
te_tensor *tensor_attribute(const node *n, const char *name);

// The attribute "axis" of the first input, counted from the start.
int axis_attribute(const node *n, int fallback);

// The elements of `t`; none if it is NULL.
integers integers_of(te_tensor *t);
int64_t item_or(integers list, int index, int64_t fallback);
te_shape shape_from(integers list);
te_axes axes_from(integers list, bool keep);

// The axes of `x` from `first` on, to be kept.
te_axes axes_onward(const te_tensor *x, int first);

int rank_of(const te_tensor *t);

// A vector, shaped to broadcast along `axis` of `x`.
te_tensor *along(te_tensor *vector, const te_tensor *x, int axis);

// x[.., index, ..], without that axis.
te_tensor *pick(te_tensor *x, int axis, int64_t index);

// 0, 1, .. along `axis` of `x`.
te_tensor *positions_along(const te_tensor *x, int axis);

// ONNX's element types. Those that the API lacks are widened to one that holds the values of the tests.
enum { ONNX_STRING = 8, ONNX_BFLOAT16 = 16 };
te_dtype type_from(int64_t code);

// Decodes a TensorProto. bf16 is stored as u16, which the type `declared` for it reveals.
te_tensor *tensor_from(message proto, int64_t declared);

#endif
