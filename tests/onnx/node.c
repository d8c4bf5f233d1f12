#include "onnx/node.h"

enum { NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_REAL, ATTRIBUTE_INTEGER, ATTRIBUTE_TEXT, ATTRIBUTE_TENSOR, ATTRIBUTE_LIST = 8 };
enum { TENSOR_DIMS = 1, TENSOR_TYPE, TENSOR_F32 = 4, TENSOR_I32, TENSOR_I64 = 7, TENSOR_RAW = 9, TENSOR_F64 };
enum { ONNX_I16 = 5 };

static struct {
    const char *name;
    operator_function *function;
} operators[256];
static size_t operator_count;

void register_operator(const char *name, operator_function *function) {
    operators[operator_count].name = name;
    operators[operator_count++].function = function;
}

operator_function *find_operator(const char *name) {
    for (size_t i = 0; i < operator_count; i++)
        if (strcmp(operators[i].name, name) == 0) return operators[i].function;
    return nullptr;
}

static message attribute(const node *n, const char *name) {
    for (int i = 0;; i++) {
        message found = field_bytes(n->proto, NODE_ATTRIBUTE, i);
        if (found.size == 0 || strcmp(field_text(found, ATTRIBUTE_NAME, 0), name) == 0) return found;
    }
}

bool has_attribute(const node *n, const char *name) { return attribute(n, name).size > 0; }

int64_t integer_attribute(const node *n, const char *name, int64_t fallback) {
    return item_or(field_integers(attribute(n, name), ATTRIBUTE_INTEGER), 0, fallback);
}

double real_attribute(const node *n, const char *name, double fallback) {
    float value;
    message bytes = field_bytes(attribute(n, name), ATTRIBUTE_REAL, 0);
    if (bytes.size != sizeof value) return fallback;
    memcpy(&value, bytes.data, sizeof value);
    return value;
}

const char *text_attribute(const node *n, const char *name, const char *fallback) {
    return has_attribute(n, name) ? field_text(attribute(n, name), ATTRIBUTE_TEXT, 0) : fallback;
}

bool attribute_is(const node *n, const char *name, const char *value) {
    return strcmp(text_attribute(n, name, ""), value) == 0;
}

integers list_attribute(const node *n, const char *name) { return field_integers(attribute(n, name), ATTRIBUTE_LIST); }

te_tensor *tensor_attribute(const node *n, const char *name) {
    return tensor_from(field_bytes(attribute(n, name), ATTRIBUTE_TENSOR, 0), 0);
}

int axis_attribute(const node *n, int fallback) {
    int axis = (int)integer_attribute(n, "axis", fallback);
    return axis < 0 ? axis + rank_of(n->in[0]) : axis;
}

integers integers_of(te_tensor *t) {
    if (!t) return (integers){};
    size_t count = size_of(t);
    const double *values = values_of(t);
    integers list = {(int)count, scratch(count * sizeof(int64_t))};
    for (size_t i = 0; i < count; i++) list.items[i] = (int64_t)fmin(values[i], 0x1p62);
    return list;
}

int64_t item_or(integers list, int index, int64_t fallback) {
    return index >= 0 && index < list.count ? list.items[index] : fallback;
}

te_shape shape_from(integers list) {
    te_shape shape = {.rank = list.count};
    EXPECT_TRUE(list.count <= TE_MAX_RANK);
    for (int i = 0; i < list.count; i++) shape.dim[i] = list.items[i];
    return shape;
}

te_axes axes_from(integers list, bool keep) {
    te_axes axes = {.count = list.count, .keep = keep};
    EXPECT_TRUE(list.count <= TE_MAX_RANK);
    for (int i = 0; i < list.count; i++) axes.axis[i] = (int)list.items[i];
    return axes;
}

te_axes axes_onward(const te_tensor *x, int first) {
    te_axes axes = {.keep = true};
    for (int axis = first; axis < rank_of(x); axis++) axes.axis[axes.count++] = axis;
    return axes;
}

int rank_of(const te_tensor *t) {
    EXPECT_OK(te_check(t));
    return te_shape_of(t).rank;
}

te_tensor *along(te_tensor *vector, const te_tensor *x, int axis) {
    for (int i = axis + 1; i < rank_of(x); i++) vector = te_unsqueeze(vector, -1);
    return vector;
}

te_tensor *pick(te_tensor *x, int axis, int64_t index) { return te_squeeze(te_slice(x, axis, index, index + 1), axis); }

te_tensor *positions_along(const te_tensor *x, int axis) {
    return along(te_arange(ctx, TE_I64, te_dim(x, axis)), x, axis);
}

static const struct {
    te_dtype type;
    size_t bytes;
} element_types[] = {[1] = {TE_F32, 4},  [2] = {TE_U8, 1},   [3] = {TE_I8, 1},   [4] = {TE_I32, 2},  [5] = {TE_I32, 2},
                     [6] = {TE_I32, 4},  [7] = {TE_I64, 8},  [9] = {TE_BOOL, 1}, [10] = {TE_F16, 2}, [11] = {TE_F64, 8},
                     [12] = {TE_I64, 4}, [13] = {TE_I64, 8}, [16] = {TE_BF16, 2}};

te_dtype type_from(int64_t code) {
    if (code < 0 || code >= (int64_t)COUNT(element_types) || !element_types[code].bytes) FAIL("type %d", (int)code);
    return element_types[code].type;
}

// The elements, little-endian and `*stride` bytes apart.
static message elements_of(message proto, size_t *stride) {
    const int as_bytes[] = {TENSOR_RAW, TENSOR_F32, TENSOR_F64};
    for (size_t i = 0; i < COUNT(as_bytes); i++)
        if (field_count(proto, as_bytes[i])) return field_joined(proto, as_bytes[i]);
    integers list = field_integers(proto, field_count(proto, TENSOR_I32) ? TENSOR_I32 : TENSOR_I64);
    *stride = sizeof(int64_t);
    return (message){(const uint8_t *)list.items, (size_t)list.count * sizeof(int64_t)};
}

te_tensor *tensor_from(message proto, int64_t declared) {
    int64_t code = declared == ONNX_BFLOAT16 ? declared : field_integers(proto, TENSOR_TYPE).items[0];
    te_dtype type = type_from(code);
    te_shape shape = shape_from(field_integers(proto, TENSOR_DIMS));
    size_t count = count_of(shape), bytes = element_types[code].bytes, stride = bytes, size = type_size(type);
    message elements = elements_of(proto, &stride);
    EXPECT_EQUAL(elements.size, count * stride);
    uint8_t *data = scratch(count * size);
    for (size_t i = 0; i < count; i++) {
        if (code == ONNX_I16 && elements.data[i * stride + 1] >= 0x80) memset(data + i * size, 0xff, size);
        memcpy(data + i * size, elements.data + i * stride, bytes);
    }
    return te_from_host(ctx, type, shape, data);
}
