// Operators of your own. docs/custom-operators.md has examples.
#ifndef TENSOREXPR_CUSTOM_H
#define TENSOREXPR_CUSTOM_H

#include <tensorexpr/types.h>

typedef struct te_operator te_operator;

// One use of an operator. Its callbacks run inside a scope of their own.
typedef struct {
    te_context *ctx;
    size_t input_count, output_count;
    te_tensor *const *inputs;
    const int64_t *attributes;
    void *user; // from the definition
} te_operator_call;

// A dense, row-major tensor, as an opaque operator sees it.
typedef struct {
    te_dtype type;
    te_shape shape;
    void *data; // NULL in the shape rule, and if there are no elements
} te_array;

typedef struct {
    size_t input_count, output_count;
    const te_array *inputs;
    te_array *outputs;
    const int64_t *attributes;
    int64_t invocations; // how often `glsl` runs; unless the shape rule sets it, once for each element of output 0
    void *user;
} te_array_call;

// An operator has exactly one of `snippet`, `expression` and `shapes`. Its strings are copied.
typedef struct {
    const char *name; // up to 63 letters, digits and underscores, starting with a letter; unique in the process
    int version;
    size_t input_count, output_count; // an output count of 0 means 1
    size_t attribute_count;           // integers given with each use; like sizes, they compile nothing
    unsigned types; // the bits 1u << te_dtype that inputs may have; 0 means floats for a snippet, else all
    void *user;

    // An elementwise operator, which fuses like a built-in one: an expression, or statements that return, in what C and
    // GLSL share. Its one to three inputs, broadcast and promoted, are `a`, `b` and `c`. They and the one output have
    // the type `T`: float for f16, bf16 and f32; int for i8, u8 and i32. T(x), int(x) and float(x) convert. It may call
    // min, max and the library's elementwise functions, without their te_.
    const char *snippet;

    // A composite operator: an expression that has a gradient of its own.
    te_status (*expression)(const te_operator_call *call, te_tensor *outputs[]);

    // An opaque operator, which is a kernel of its own. `shapes` sets the type and shape of each output. `cpu` and
    // `glsl`, either of which may be NULL, write every element of each. `cpu` must not use the context; if it fails, so
    // does the commit, with no target changed.
    //
    // `glsl` is statements that run for each int `i` below `invocations`. in0(k) reads element k of input 0, and
    // out0(k, value) writes one; in0_dim(axis) and out0_dim(axis) are sizes; and attribute(k) is an attribute.
    te_status (*shapes)(te_array_call *call);
    te_status (*cpu)(const te_array_call *call);
    const char *glsl;

    // Optional: sets input_gradients[k] to an expression, or leaves it NULL for 0. It is summed over the axes along
    // which the input was broadcast. Tensors that `expression` reads other than through its inputs get no gradient.
    te_status (*gradient)(const te_operator_call *call, te_tensor *const outputs[], te_tensor *const output_gradients[],
                          te_tensor *input_gradients[]);
} te_operator_definition;

// Registers an operator for every context of the process. Returns NULL on failure. Its source is compiled on first use.
TE_API const te_operator *te_register(const te_operator_definition *definition);

// Applies an operator, and returns its first output. `outputs`, unless NULL, gets all of them. `attributes` may be NULL
// if there are none.
TE_API te_tensor *te_apply(const te_operator *op, size_t input_count, te_tensor *const inputs[],
                           const int64_t attributes[], te_tensor *outputs[]);

// For a callback to return: gives `status` a message, which the failing call reports after the operator's name.
TE_API te_status te_operator_error(te_status status, const char *message);

typedef struct {
    // What the operator should compute, as expressions of built-in ops.
    te_status (*reference)(const te_operator_call *call, te_tensor *outputs[]);
    // Makes inputs and attributes that grow with `size`, which may be 0. NULL gives normal f32[size, 3] inputs.
    te_status (*make_inputs)(te_context *ctx, int64_t size, te_tensor *inputs[], int64_t attributes[]);
    double tolerance; // relative to 1 + |reference|; 0 means 1e-5
} te_operator_check;

// Compares an operator and its gradient with the reference: at empty, odd and large sizes, with dense and strided
// inputs, on the CPU and, if there is a device and the operator has a kernel for it, on Vulkan. Gives TE_ERR_ARGUMENT,
// and says where, at the first difference.
TE_API te_status te_check_operator(const te_operator *op, const te_operator_check *check);

#endif
