// What an operator's callbacks leave in te_last_error.
#include "support/test.h"

typedef enum { NONE, EXPRESSION, SHAPES, GRADIENT, FUNCTION } callback;

// It fails without giving a message.
static callback failing;

static te_status status_of(callback own) { return own == failing ? TE_ERR_IO : TE_OK; }

static te_status expression(const te_operator_call *call, te_tensor *outputs[]) {
    outputs[0] = te_neg(call->inputs[0]);
    return status_of(EXPRESSION);
}

static te_status shapes(te_array_call *call) {
    call->outputs[0] = call->inputs[0];
    return status_of(SHAPES);
}

static te_status function(const te_array_call *call) {
    *(float *)call->outputs[0].data = *(const float *)call->inputs[0].data;
    return status_of(FUNCTION);
}

static te_status gradient(const te_operator_call *, [[maybe_unused]] te_tensor *const outputs[],
                          te_tensor *const given[], te_tensor *gradients[]) {
    gradients[0] = given[0];
    return status_of(GRADIENT);
}

static const te_operator *composite, *opaque;

static void begin_with_an_older_failure(callback which) {
    if (!composite) {
        composite = te_register(&(te_operator_definition){.name = "outer", .input_count = 1, .expression = expression});
        opaque = te_register(&(te_operator_definition){.name = "inner",
                                                       .input_count = 1,
                                                       .shapes = shapes,
                                                       .cpu = function,
                                                       .glsl = "out0(i, in0(i));",
                                                       .gradient = gradient});
    }
    failing = which;
    te_error(ctx, TE_ERR_LIMIT, "an older failure");
}

static te_status use_every_callback() {
    te_tensor *x = F32(1), *slope = nullptr, *y = te_apply(opaque, 1, &x, nullptr, nullptr);
    y = te_apply(composite, 1, &y, nullptr, nullptr);
    te_status status = te_grad(y, 1, &x, &slope);
    return status == TE_OK ? te_eval(y) : status;
}

TEST(callbacks_that_succeed_leave_the_last_error) {
    begin_with_an_older_failure(NONE);
    EXPECT_OK(use_every_callback());
    EXPECT_TEXT(te_last_error(), "an older failure");
}

TEST(a_callback_that_fails_without_a_message_gets_one) {
    const char *const messages[] = {[EXPRESSION] = "outer: its callback failed",
                                    [SHAPES] = "inner: its shape rule refuses the inputs",
                                    [GRADIENT] = "inner: its callback failed",
                                    [FUNCTION] = "inner: its function failed"};
    for (callback which = EXPRESSION; which <= (on_cpu() ? FUNCTION : GRADIENT); which++) {
        begin_with_an_older_failure(which);
        EXPECT_FAILS(use_every_callback(), TE_ERR_IO, messages[which]);
    }
}

static te_status no_reference(const te_operator_call *, [[maybe_unused]] te_tensor *outputs[]) { return TE_ERR_IO; }

static te_status no_inputs(te_context *, [[maybe_unused]] int64_t size, [[maybe_unused]] te_tensor *inputs[],
                           int64_t attributes[]) {
    attributes[0] = 0;
    return TE_ERR_IO;
}

TEST_ON_CPU(the_checker_names_a_callback_that_fails_without_a_message) {
    begin_with_an_older_failure(NONE);
    EXPECT_FAILS(te_check_operator(composite, &(te_operator_check){.reference = no_reference}), TE_ERR_IO,
                 "the reference failed");
    EXPECT_FAILS(te_check_operator(composite, &(te_operator_check){.reference = expression, .make_inputs = no_inputs}),
                 TE_ERR_IO, "make_inputs failed");
}
