// Opaque operators.
#include "support/test.h"

static bool is_failing;

// Of four inputs of one shape: their sum plus attribute 0, and the first reversed.
static te_status shapes(te_array_call *call) {
    if (call->inputs[0].shape.rank != 1) return te_operator_error(TE_ERR_SHAPE, "it takes vectors");
    call->outputs[0] = call->outputs[1] = call->inputs[0];
    return TE_OK;
}

static te_status on_cpu_function(const te_array_call *call) {
    int64_t count = call->inputs[0].shape.dim[0];
    float *sum = call->outputs[0].data;
    float *reversed = call->outputs[1].data;
    for (int64_t i = 0; i < count; i++) {
        sum[i] = (float)call->attributes[0];
        for (size_t k = 0; k < call->input_count; k++) sum[i] += ((const float *)call->inputs[k].data)[i];
        reversed[count - 1 - i] = ((const float *)call->inputs[0].data)[i];
    }
    return is_failing ? te_operator_error(TE_ERR_IO, "it was told to fail") : TE_OK;
}

static te_status gradient(const te_operator_call *call, [[maybe_unused]] te_tensor *const outputs[],
                          te_tensor *const given[], te_tensor *gradients[]) {
    for (size_t k = 0; k < call->input_count; k++) gradients[k] = k ? given[0] : te_add(given[0], te_flip(given[1], 0));
    return TE_OK;
}

static const te_operator *mixer() {
    static const te_operator *op;
    const te_operator_definition definition = {
        .name = "mixer",
        .input_count = 4,
        .output_count = 2,
        .attribute_count = 1,
        .types = 1U << TE_F32,
        .shapes = shapes,
        .cpu = on_cpu_function,
        .gradient = gradient,
        .glsl = "out0(i, in0(i) + in1(i) + in2(i) + in3(i) + attribute(0)); out1(out1_dim(0) - 1 - i, in0(i));"};
    if (!op) op = te_register(&definition);
    return op;
}

static te_tensor *mix(te_tensor *a, te_tensor *b, int64_t offset, te_tensor *outputs[2]) {
    return te_apply(mixer(), TENSORS(a, b, b, te_neg(b)), &offset, outputs);
}

TEST(it_has_many_inputs_and_outputs_and_runs_once) {
    te_tensor *outputs[2];
    mix(te_slice_by(F32(1, 0, 2, 0, 3), 0, 0, 5, 2), F32(10, 20, 30), 100, outputs);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_eval_many(2, outputs))), 3);
    EXPECT(outputs[0], 111, 122, 133);
    EXPECT(outputs[1], 3, 2, 1);
    EXPECT_IS(stored(mix(filled(TE_SHAPE(0), 0), filled(TE_SHAPE(0), 0), 0, nullptr)), "f32[0]");
}

TEST(sizes_and_attributes_compile_nothing) {
    EXPECT(mix(F32(1, 2), F32(3, 4), 0, nullptr), 4, 6);
    int64_t loaded = kernels_loaded();
    EXPECT(mix(F32(1, 2, 3), F32(3, 4, 5), 7, nullptr), 11, 13, 15);
    EXPECT_EQUAL(kernels_loaded(), loaded);
}

TEST(it_is_a_boundary_that_the_dump_names) {
    char *plan = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&plan, &size);
    EXPECT_OK(te_dump(te_exp(mix(F32(1, 2), F32(3, 4), 0, nullptr)), out, TE_DUMP_PLAN));
    EXPECT_EQUAL(fclose(out), 0);
    EXPECT_CONTAINS(plan, "= mixer(in");
    EXPECT_CONTAINS(plan, "an opaque operator reads it");
    free(plan);
}

TEST(it_never_writes_over_its_own_input_in_a_plan) {
    te_tensor *x = F32(1, 2, 3);
    te_tensor *outputs[2];
    EXPECT_OK(te_record(ctx));
    mix(x, x, 0, outputs);
    EXPECT_OK(te_assign(x, outputs[1]));
    te_tensor *sum = te_keep(outputs[0]);
    te_plan *plan = te_compile(ctx);
    for (int run = 0; run < 3; run++) EXPECT_OK(te_run(plan));
    EXPECT(x, 3, 2, 1);
    EXPECT(sum, 2, 4, 6);
    te_plan_free(plan);
    te_release(sum);
}

TEST(its_gradient_sees_every_output) {
    te_tensor *wrt[] = {F32(1, 2), F32(3, 4)};
    te_tensor *outputs[2];
    te_tensor *gradients[2];
    mix(wrt[0], wrt[1], 0, outputs);
    EXPECT_OK(te_grad(te_sum(te_add(te_mul(outputs[0], F32(1, 2)), te_mul(outputs[1], F32(10, 20))), TE_ALL), 2, wrt,
                      gradients));
    EXPECT(gradients[0], 21, 12);
    EXPECT(gradients[1], 1, 2);
    EXPECT_OK(te_grad(te_sum(te_mul(outputs[1], F32(10, 20)), TE_ALL), 2, wrt, gradients));
    EXPECT(gradients[0], 20, 10);
    EXPECT(gradients[1], 0, 0);
}

TEST(refusals_name_the_operator) {
    te_tensor *outputs[2];
    EXPECT_ERROR(mix(MATRIX(1, 1, 0), F32(1), 0, outputs), TE_ERR_SHAPE, "mixer: it takes vectors");
    EXPECT_ERROR(outputs[1], TE_ERR_SHAPE, "mixer: it takes vectors");
    EXPECT_ERROR(mix(I32(1), F32(1), 0, nullptr), TE_ERR_DTYPE, "mixer: not defined for i32");
    const te_operator *elsewhere = te_register(&(te_operator_definition){.name = "elsewhere",
                                                                         .input_count = 1,
                                                                         .output_count = 2,
                                                                         .shapes = shapes,
                                                                         .cpu = on_cpu() ? nullptr : on_cpu_function,
                                                                         .glsl = on_cpu() ? "" : nullptr});
    EXPECT_ERROR(te_apply(elsewhere, TENSORS(F32(1)), nullptr, nullptr), TE_ERR_UNSUPPORTED, "elsewhere: it has no");
}

static void record_writes_around_a_call(te_tensor *before, te_tensor *wrapped, te_tensor *after) {
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(before, te_add(before, 1)));
    EXPECT_OK(te_assign(te_slice(wrapped, 0, 0, 1), 9));
    EXPECT_OK(te_assign(after, mix(before, wrapped, 0, nullptr)));
}

TEST_ON_CPU(a_function_that_fails_leaves_every_target) {
    float memory[] = {3, 4};
    EXPECT_OK(te_scope_begin(ctx));
    te_tensor *before = F32(1, 2);
    te_tensor *wrapped = te_wrap(ctx, TE_F32, TE_SHAPE(2), memory);
    te_tensor *after = F32(0, 0);
    record_writes_around_a_call(before, wrapped, after);
    is_failing = true;
    EXPECT_FAILS(te_commit(ctx), TE_ERR_IO, "mixer: it was told to fail");
    record_writes_around_a_call(before, wrapped, after);
    te_plan *plan = te_compile(ctx);
    EXPECT_FAILS(te_run(plan), TE_ERR_IO, "mixer: it was told to fail");
    is_failing = false;
    EXPECT(before, 1, 2);
    EXPECT(wrapped, 3, 4);
    EXPECT(after, 0, 0);
    EXPECT_OK(te_run(plan));
    EXPECT(after, 11, 7);
    EXPECT_EQUAL(memory[0], 9);
    te_plan_free(plan);
    EXPECT_OK(te_scope_end(ctx));
}
