// A custom activation, mish, with its gradient. It fuses with its neighbours like a built-in op.
#include "example.h"

static te_status mish_gradient(const te_operator_call *call, [[maybe_unused]] te_tensor *const outputs[],
                               te_tensor *const output_gradients[], te_tensor *input_gradients[]) {
    te_tensor *x = call->inputs[0], *t = te_tanh(te_softplus(x));
    te_tensor *slope = te_add(t, te_mul(te_mul(x, te_sigmoid(x)), te_sub(1, te_square(t))));
    input_gradients[0] = te_mul(output_gradients[0], slope);
    return TE_OK;
}

static te_status mish_reference(const te_operator_call *call, te_tensor *outputs[]) {
    outputs[0] = te_mul(call->inputs[0], te_tanh(te_softplus(call->inputs[0])));
    return TE_OK;
}

int main() {
    const te_operator *mish = te_register(&(te_operator_definition){
        .name = "mish",
        .input_count = 1,
        .snippet = "T e = exp(min(a, 20.0)); T n = e * (e + 2.0); return a * (n / (n + 2.0));",
        .gradient = mish_gradient});
    if (!mish) fail();
    check(te_check_operator(mish, &(te_operator_check){.reference = mish_reference}));

    te_context *ctx = open_device(nullptr);
    te_tensor *x = te_sub(te_arange(ctx, TE_F32, 7), 3);
    te_tensor *y = te_mul(te_apply(mish, 1, &x, nullptr, nullptr), 2);
    check(te_dump(y, stdout, TE_DUMP_PLAN));
    check(te_print(y, stdout));
    te_close(ctx);
    return 0;
}
