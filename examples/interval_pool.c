// An opaque operator with its backward: the pooling of bird's-eye-view perception. Rows of features are sorted by the
// grid cell that they fall in, and cell c gets the sum of the rows from bounds[c] up to bounds[c + 1].
#include "example.h"

static const te_operator *spread;

static te_status shapes(te_array_call *call, int64_t rows) {
    const te_array *values = &call->inputs[0], *bounds = &call->inputs[1];
    if (values->type != TE_F32 || values->shape.rank != 2 || bounds->type != TE_I32 || bounds->shape.rank != 1 ||
        rows < 0)
        return te_operator_error(TE_ERR_SHAPE, "it takes f32[rows, features] and i32[cells + 1]");
    call->outputs[0] = (te_array){.type = TE_F32, .shape = TE_SHAPE(rows, values->shape.dim[1])};
    return TE_OK;
}

static te_status pool_shapes(te_array_call *call) { return shapes(call, call->inputs[1].shape.dim[0] - 1); }

static te_status spread_shapes(te_array_call *call) { return shapes(call, call->attributes[0]); }

// Adds each row to its cell or, the other way, each cell to its rows.
static te_status add_intervals(const te_array_call *call, int is_pooling) {
    const te_array *from = &call->inputs[0], *to = &call->outputs[0];
    const int32_t *bounds = call->inputs[1].data;
    const float *in = from->data;
    float *out = to->data;
    int64_t width = to->shape.dim[1], rows = (is_pooling ? from : to)->shape.dim[0];
    memset(out, 0, (size_t)(to->shape.dim[0] * width) * sizeof *out);
    for (int64_t cell = 0; cell + 1 < call->inputs[1].shape.dim[0]; cell++) {
        if (bounds[cell] < 0 || bounds[cell + 1] > rows)
            return te_operator_error(TE_ERR_ARGUMENT, "a bound is out of range");
        for (int64_t row = bounds[cell]; row < bounds[cell + 1]; row++)
            for (int64_t f = 0; f < width; f++)
                out[(is_pooling ? cell : row) * width + f] += in[(is_pooling ? row : cell) * width + f];
    }
    return TE_OK;
}

static te_status pool_cpu(const te_array_call *call) { return add_intervals(call, 1); }

static te_status spread_cpu(const te_array_call *call) { return add_intervals(call, 0); }

static const char pool_glsl[] = "int width = in0_dim(1), cell = i / width;\n"
                                "float sum = 0;\n"
                                "for (int row = max(in1(cell), 0); row < min(in1(cell + 1), in0_dim(0)); row++)\n"
                                "    sum += in0(row * width + i % width);\n"
                                "out0(i, sum);";

// Bisection finds how many bounds lie at or before the row.
static const char spread_glsl[] = "int width = in0_dim(1), low = 0, high = in1_dim(0);\n"
                                  "while (low < high) {\n"
                                  "    int middle = (low + high) / 2;\n"
                                  "    if (in1(middle) <= i / width) low = middle + 1; else high = middle;\n"
                                  "}\n"
                                  "out0(i, low > 0 && low < in1_dim(0) ? in0((low - 1) * width + i % width) : 0);";

static te_status pool_gradient(const te_operator_call *call, [[maybe_unused]] te_tensor *const outputs[],
                               te_tensor *const output_gradients[], te_tensor *input_gradients[]) {
    int64_t rows = te_dim(call->inputs[0], 0);
    input_gradients[0] = te_apply(spread, 2, (te_tensor *[]){output_gradients[0], call->inputs[1]}, &rows, nullptr);
    return TE_OK;
}

// The same as a product with a matrix that says which rows each cell has.
static te_status pool_reference(const te_operator_call *call, te_tensor *outputs[]) {
    te_tensor *row = te_arange(call->ctx, TE_I32, te_dim(call->inputs[0], 0)),
              *bounds = te_unsqueeze(call->inputs[1], 1);
    te_tensor *has = te_and(te_ge(row, te_slice(bounds, 0, 0, -1)), te_lt(row, te_slice(bounds, 0, 1, INT64_MAX)));
    outputs[0] = te_matmul(has, call->inputs[0]);
    return TE_OK;
}

// Cells of 0 to 3 rows, and some rows in none.
static te_status make_inputs(te_context *ctx, int64_t size, te_tensor *inputs[],
                             [[maybe_unused]] int64_t attributes[]) {
    inputs[0] = te_normal(ctx, TE_F32, TE_SHAPE(2 * size, 5), 1);
    inputs[1] = te_cast(te_cumsum(te_mod(te_arange(ctx, TE_I32, size + 1), 4), 0), TE_I32);
    return TE_OK;
}

int main() {
    spread = te_register(&(te_operator_definition){.name = "interval_spread",
                                                   .input_count = 2,
                                                   .attribute_count = 1,
                                                   .shapes = spread_shapes,
                                                   .cpu = spread_cpu,
                                                   .glsl = spread_glsl});
    const te_operator *pool = te_register(&(te_operator_definition){.name = "interval_pool",
                                                                    .input_count = 2,
                                                                    .shapes = pool_shapes,
                                                                    .cpu = pool_cpu,
                                                                    .glsl = pool_glsl,
                                                                    .gradient = pool_gradient});
    if (!spread || !pool) fail();
    check(te_check_operator(pool, &(te_operator_check){.reference = pool_reference, .make_inputs = make_inputs}));

    te_context *ctx = open_device(nullptr);
    te_tensor *rows = te_reshape(te_arange(ctx, TE_F32, 10), TE_SHAPE(5, 2));
    te_tensor *bounds = te_from_host(ctx, TE_I32, TE_SHAPE(4), (int32_t[]){0, 2, 2, 5});
    te_tensor *cells = te_apply(pool, 2, (te_tensor *[]){rows, bounds}, nullptr, nullptr);
    check(te_dump(cells, stdout, TE_DUMP_PLAN));
    check(te_print(cells, stdout));
    te_close(ctx);
    return 0;
}
