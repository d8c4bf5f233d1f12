// Runs ONNX's node tests from where they are installed. A case is left out only for one of the reasons listed here.
#include "onnx/node.h"

#include <glob.h>

enum {
    MODEL_GRAPH = 7,
    GRAPH_NODE = 1,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    NODE_INPUT = 1,
    NODE_OUTPUT,
    NODE_TYPE = 4
};
enum { VALUE_NAME = 1, VALUE_TYPE = 2, TYPE_TENSOR = 1, TENSOR_TYPE_ELEMENT = 1 };

typedef enum { NOT_NUMBERS, CONTROL_FLOW, SHAPE_FROM_VALUES, NUMPYS_GENERATOR, EXPRESSIBLE } reach;

static const struct {
    const char *reason, *operators;
} out_of_reach[EXPRESSIBLE] = {
    {"strings, sequences or optionals", ""},
    {"graphs as attributes", " If Loop Scan "},
    {"a shape that depends on the values", " Compress NonMaxSuppression NonZero Unique "},
    {"NumPy's random generator", " Bernoulli RandomUniformLike "},
};

static const glob_t *folders() {
    static glob_t found;
    if (!found.gl_pathv) glob(NODE_TESTS "/test_*", 0, nullptr, &found);
    return &found;
}

static message graph_in(const char *folder) {
    return field_bytes(read_message(text("%s/model.onnx", folder)), MODEL_GRAPH, 0);
}

// 0 for a value that is no tensor.
static int64_t element_type(message value) {
    message tensor_type = field_bytes(field_bytes(value, VALUE_TYPE, 0), TYPE_TENSOR, 0);
    return item_or(field_integers(tensor_type, TENSOR_TYPE_ELEMENT), 0, 0);
}

static reach reach_of(const char *folder, message graph) {
    for (int field = GRAPH_INPUT; field <= GRAPH_OUTPUT; field++)
        for (int i = 0; i < field_count(graph, field); i++) {
            int64_t type = element_type(field_bytes(graph, field, i));
            if (type == 0 || type == ONNX_STRING) return NOT_NUMBERS;
        }
    for (int i = 0; i < field_count(graph, GRAPH_NODE); i++) {
        const char *word = text(" %s ", field_text(field_bytes(graph, GRAPH_NODE, i), NODE_TYPE, 0));
        for (reach r = 0; r < EXPRESSIBLE; r++)
            if (strstr(out_of_reach[r].operators, word)) return r;
    }
    return strstr(folder, "training_dropout") && !strstr(folder, "zero_ratio") ? NUMPYS_GENERATOR : EXPRESSIBLE;
}

typedef struct {
    int count;
    const char *names[128];
    te_tensor *tensors[128];
} environment;

static void define(environment *known, const char *name, te_tensor *tensor) {
    EXPECT_TRUE(known->count < (int)COUNT(known->names));
    known->names[known->count] = name;
    known->tensors[known->count++] = tensor;
}

static te_tensor *look_up(const environment *known, const char *name) {
    for (int i = 0; i < known->count; i++)
        if (strcmp(known->names[i], name) == 0) return known->tensors[i];
    FAIL("%s is not defined", name);
}

static void express(environment *known, message proto) {
    operator_function *function = find_operator(field_text(proto, NODE_TYPE, 0));
    if (!function) FAIL("%s is neither expressed nor out of reach", field_text(proto, NODE_TYPE, 0));
    node n = {proto, field_count(proto, NODE_INPUT), field_count(proto, NODE_OUTPUT), {}, {}};
    for (int i = 0; i < n.input_count; i++) {
        const char *name = field_text(proto, NODE_INPUT, i);
        n.in[i] = *name ? look_up(known, name) : nullptr;
    }
    n.out[0] = function(&n);
    for (int i = 0; i < n.output_count; i++) define(known, field_text(proto, NODE_OUTPUT, i), n.out[i]);
}

static te_tensor *stored_value(const char *folder, const char *role, int index, message value) {
    return tensor_from(read_message(text("%s/test_data_set_0/%s_%d.pb", folder, role, index)), element_type(value));
}

// ONNX's own tolerance, but for two things: its bf16 results are truncated, and its zeros are rounding errors.
static void expect_close(te_tensor *result, te_tensor *reference) {
    te_dtype type = te_dtype_of(reference);
    EXPECT_TYPE(result, type);
    EXPECT_EQUAL(rank_of(result), rank_of(reference));
    for (int axis = 0; axis < rank_of(reference); axis++) EXPECT_EQUAL(te_dim(result, axis), te_dim(reference, axis));
    const double *actual = values_of(result), *expected = values_of(reference);
    size_t count = size_of(reference);
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(expected[i])) largest = fmax(largest, fabs(expected[i]));
    for (size_t i = 0; i < count; i++) {
        double allowed = (type == TE_BF16 ? 0x1p-7 : 1e-3) * fabs(expected[i]) + 1e-7 * fmax(1, 4 * largest);
        bool is_close = is_float(type) && isfinite(expected[i]) && fabs(actual[i] - expected[i]) <= allowed;
        if (!is_close && !matches(actual[i], expected[i], 0))
            FAIL("element %zu is %.9g, expected %.9g", i, actual[i], expected[i]);
    }
}

TEST_EACH(a_node_test_passes, folders()->gl_pathc) {
    const char *folder = folders()->gl_pathv[_i];
    name_case("%s", strrchr(folder, '/') + 1);
    message graph = graph_in(folder);
    if (reach_of(folder, graph) != EXPRESSIBLE) return;

    environment known = {};
    for (int i = 0; i < field_count(graph, GRAPH_INPUT); i++) {
        message value = field_bytes(graph, GRAPH_INPUT, i);
        define(&known, field_text(value, VALUE_NAME, 0), stored_value(folder, "input", i, value));
    }
    for (int i = 0; i < field_count(graph, GRAPH_NODE); i++) express(&known, field_bytes(graph, GRAPH_NODE, i));

    te_tensor *results[MOST_VALUES];
    int count = field_count(graph, GRAPH_OUTPUT);
    for (int i = 0; i < count; i++)
        results[i] = look_up(&known, field_text(field_bytes(graph, GRAPH_OUTPUT, i), VALUE_NAME, 0));
    te_status status = te_eval_many((size_t)count, results);
    if (status == TE_ERR_UNSUPPORTED && !supports(TE_F64)) return;
    EXPECT_OK(status);
    for (int i = 0; i < count; i++)
        expect_close(results[i], stored_value(folder, "output", i, field_bytes(graph, GRAPH_OUTPUT, i)));
}

TEST(most_cases_are_in_reach) {
    int counts[EXPRESSIBLE + 1] = {};
    for (size_t i = 0; i < folders()->gl_pathc; i++)
        counts[reach_of(folders()->gl_pathv[i], graph_in(folders()->gl_pathv[i]))]++;
    printf("%d of %zu ONNX node tests were run\n", counts[EXPRESSIBLE], folders()->gl_pathc);
    for (reach r = 0; r < EXPRESSIBLE; r++) printf("%d need %s\n", counts[r], out_of_reach[r].reason);
    EXPECT_AT_LEAST(counts[EXPRESSIBLE], 800);
}
