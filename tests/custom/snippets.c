// Elementwise and composite operators, and registering.
#include "support/test.h"

#define DEFINE(...) te_register(&(te_operator_definition){__VA_ARGS__})
#define APPLY(op, ...) te_apply(op, TENSORS(__VA_ARGS__), nullptr, nullptr)

TEST(a_chain_with_a_snippet_is_one_launch) {
    const te_operator *leaky = DEFINE(.name = "leaky", .input_count = 2, .snippet = "a > 0 ? a : a * b");
    te_tensor *y = te_sum(te_add(APPLY(leaky, te_mul(MATRIX(2, 2, -1, 2, 3, -4), 2), F32(0.5, 0.25)), 1), TE_AXES(1));
    EXPECT_EQUAL(launches_of(y), 1);
    EXPECT(y, 5, 6);
    te_tensor *product = APPLY(leaky, te_matmul(MATRIX(2, 2, 1, 0, 0, -1), MATRIX(2, 2, 1, 2, 3, 4)), F32(0.5));
    EXPECT_EQUAL(launches_of(product), 1);
    EXPECT(product, 1, 2, -1.5, -2);
}

TEST(a_snippet_may_loop_and_take_integers) {
    const te_operator *gcd =
        DEFINE(.name = "gcd", .input_count = 2, .types = 1U << TE_I32 | 1U << TE_I64,
               .snippet = "while (b != 0) { T rest = mod(a, b); a = b; b = rest; } return abs(a);");
    EXPECT(APPLY(gcd, I32(12, 7, 0), I32(18, 5, -3)), 6, 1, 3);
    EXPECT(APPLY(gcd, VECTOR(TE_I64, 0x1p40), I32(48)), 16);
    EXPECT_ERROR(APPLY(gcd, F32(1), F32(1)), TE_ERR_DTYPE, "gcd: not defined for f32");
}

#define ON_INTEGERS(title, source)                                                                                     \
    DEFINE(.name = (title), .input_count = 2, .types = 1U << TE_I32 | 1U << TE_I64, .snippet = (source))

TEST(a_snippet_divides_integers_whatever_the_unused_lanes_hold) {
    const te_operator *op = ON_INTEGERS("quotient", "a / b");
    te_tensor *a = I32(6, 8, 9), *b = I32(2, 2, 3);
    EXPECT(APPLY(op, a, b), 3, 4, 3);
    EXPECT(te_sum(APPLY(op, a, b), TE_ALL), 10);
    EXPECT(te_pad(APPLY(op, a, b), 0, 1, 2, 7), 7, 3, 4, 3, 7, 7);
    EXPECT(te_take(APPLY(op, a, b), I32(2, 0), 0), 3, 3);
    te_tensor *outside = stored(te_take(APPLY(op, a, b), I32(1, 5), 0));
    EXPECT_FAILS(te_sync(ctx), TE_ERR_ARGUMENT, "range");
    EXPECT(outside, 4, 0);
}

TEST(a_snippet_divides_integers_inside_a_product_and_attention) {
    const te_operator *op = DEFINE(.name = "whole_quotient", .input_count = 2, .snippet = "int(a) / int(b)");
    te_tensor *x = APPLY(op, MATRIX(2, 3, 6, 8, 9, 7, 9, 10), MATRIX(2, 3, 2, 2, 3, 2, 2, 3));
    te_tensor *scores = te_matmul(x, filled(TE_SHAPE(3, 2), 1));
    EXPECT(te_matmul(te_softmax(APPLY(op, F32(30), scores), -1), MATRIX(2, 2, 1, 2, 3, 4)), 2, 3, 2, 3);
    EXPECT(scores, 10, 10, 10, 10);
}

TEST_ON_CPU(no_division_in_a_snippet_traps) {
    const te_operator *quotient = ON_INTEGERS("divided", "a /= b; return a;"), *rest = ON_INTEGERS("rest", "a % b");
    EXPECT(APPLY(quotient, I32(5, INT32_MIN, 7, -7), I32(0, -1, -1, 2)), 0, INT32_MIN, -7, -3);
    EXPECT(APPLY(rest, VECTOR(TE_I64, 5, -0x1p63, 7), I32(0, -1, 4)), 0, 0, 3);
    EXPECT(APPLY(DEFINE(.name = "real_quotient", .input_count = 2, .snippet = "a / int(b)"), F32(1, 1), F32(0, 4)),
           INFINITY, 0.25);
}

TEST(a_division_in_a_snippet_keeps_its_operands) {
    const te_operator *op = ON_INTEGERS("tangle", "T r = a - b * 7 / -b * -1 % (b + 2) * 2; // a / 0 (\n"
                                                  "T v[4 / 2]; v[0] = a; v[b / b] = max(a, 1) / b /* / */ / b;\n"
                                                  "if (a > 0) r += v[1]++ / 2 / (b - 2); else r = 0;\n"
                                                  "for (T n = a; n > 0; n /= b > 0 ? b : 2, r++) v[0] %= b + 4;\n"
                                                  "return -r * 100 / b + v[0] + T(1e+1 / float(b));");
    EXPECT(APPLY(op, I32(100, 0), I32(3, 5)), -3533 + 2 + 3, 2); // r ends as 96 + 5 + 5
}

TEST(a_snippet_has_the_precision_of_its_type) {
    const te_operator *tenth =
        DEFINE(.name = "tenth", .input_count = 1, .snippet = "a * 0.1 + T(int(1e+0)) - float(1)");
    EXPECT_BITS(APPLY(tenth, F32(3)), float, 3 * 0.1F + 1 - 1);
    EXPECT(APPLY(tenth, VECTOR(TE_F16, 3)), round_to(TE_F16, 0.3));
    if (supports(TE_F64)) EXPECT_BITS(APPLY(tenth, VECTOR(TE_F64, 3)), double, 3 * 0.1 + 1 - 1);
}

TEST(a_snippet_calls_the_functions_of_the_library) {
    const te_operator *mixture =
        DEFINE(.name = "mixture", .input_count = 1,
               .snippet = "sin(a) + log(abs(a)) + pow(2, a) + floor(a) + erf(a) + max(sqrt(a * a), 1)");
    double expected[4];
    const double x[] = {-2.5, 0.25, 1, 7.75};
    for (int i = 0; i < 4; i++)
        expected[i] = sin(x[i]) + log(fabs(x[i])) + pow(2, x[i]) + floor(x[i]) + erf(x[i]) + fmax(fabs(x[i]), 1);
    EXPECT_ARRAY_NEAR(APPLY(mixture, vector_of(TE_F32, 4, x)), 1e-6, 4, expected);
}

TEST(two_snippets_of_one_shape_are_two_kernels) {
    te_tensor *x = F32(3);
    te_tensor *twice = APPLY(DEFINE(.name = "twice", .input_count = 1, .snippet = "a + a"), x);
    te_tensor *squared = APPLY(DEFINE(.name = "squared", .input_count = 1, .snippet = "a * a"), x);
    EXPECT(te_sub(squared, twice), 3);
    EXPECT(twice, 6);
    EXPECT(squared, 9);
}

TEST(name_and_version_are_in_the_source_that_keys_the_disk_cache) {
    const te_operator *op = DEFINE(.name = "versioned", .input_count = 1, .snippet = "a", .version = 1);
    char *source = nullptr;
    size_t size = 0;
    FILE *out = open_memstream(&source, &size);
    EXPECT_OK(te_dump(APPLY(op, F32(1)), out, TE_DUMP_SOURCE));
    EXPECT_EQUAL(fclose(out), 0);
    EXPECT_CONTAINS(source, "versioned, version 1");
    free(source);
}

TEST(a_snippet_that_does_not_compile_is_named_with_the_compilers_words) {
    const te_operator *broken = DEFINE(.name = "broken", .input_count = 1, .snippet = "a + no_such_name");
    te_tensor *target = F32(1);
    EXPECT_FAILS(te_assign(target, APPLY(broken, target)), TE_ERR_COMPILE, "broken: ");
    EXPECT_CONTAINS(te_last_error(), "no_such_name");
    EXPECT(target, 1);
    EXPECT_FAILS(te_eval(APPLY(DEFINE(.name = "calls_nothing", .input_count = 1, .snippet = "cbrt(a)"), target)),
                 TE_ERR_COMPILE, "calls_nothing: ");
}

TEST(bad_definitions_are_refused_by_name) {
    EXPECT_TRUE(DEFINE(.name = "only_once", .input_count = 1, .snippet = "a"));
    EXPECT_TRUE(!DEFINE(.name = "only_once", .input_count = 1, .snippet = "a"));
    EXPECT_CONTAINS(te_last_error(), "only_once: an operator of that name");
    EXPECT_TRUE(!DEFINE(.name = "a\"b", .input_count = 1, .snippet = "a"));
    EXPECT_TRUE(!DEFINE(.name = "bodiless", .input_count = 1));
    EXPECT_CONTAINS(te_last_error(), "bodiless: it needs exactly one");
    EXPECT_TRUE(!DEFINE(.name = "too_wide", .input_count = 4, .snippet = "a"));
    EXPECT_TRUE(!te_register(nullptr));
    EXPECT_ERROR(APPLY(nullptr, F32(1)), TE_ERR_ARGUMENT, "the operator is NULL");
    EXPECT_ERROR(APPLY(DEFINE(.name = "binary", .input_count = 2, .snippet = "b"), F32(1)), TE_ERR_ARGUMENT,
                 "binary: it takes 2 inputs");
}

static te_status rounded(const te_operator_call *call, te_tensor *outputs[]) {
    outputs[0] = te_round(call->inputs[0]);
    return TE_OK;
}

// It evaluates something on the way, as a user's callback may.
static te_status straight_through(const te_operator_call *call, [[maybe_unused]] te_tensor *const outputs[],
                                  te_tensor *const given[], te_tensor *gradients[]) {
    gradients[0] = given[0];
    return te_eval(te_neg(call->inputs[0]));
}

TEST(a_composite_has_the_gradient_it_is_given) {
    const te_operator *op =
        DEFINE(.name = "rounded", .input_count = 1, .expression = rounded, .gradient = straight_through);
    te_tensor *w = F32(0.6, -1.7);
    te_tensor *gradient = nullptr;
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_grad(te_sum(te_square(APPLY(op, te_mul(w, 2))), TE_ALL), 1, &w, &gradient));
    EXPECT_OK(te_assign(w, te_sub(w, gradient)));
    EXPECT_OK(te_commit(ctx));
    EXPECT_NEAR(w, 1e-6, 0.6 - 4, -1.7 + 12);
}

static te_status forcing_another(const te_operator_call *call, [[maybe_unused]] te_tensor *const outputs[],
                                 te_tensor *const given[], te_tensor *gradients[]) {
    gradients[0] = given[0];
    return te_eval(*(te_tensor **)call->user);
}

TEST(a_gradient_callback_may_make_a_tensor_of_the_history_plain) {
    static te_tensor *kept;
    const te_operator *op =
        DEFINE(.name = "forcing", .input_count = 1, .expression = rounded, .gradient = forcing_another, .user = &kept);
    te_tensor *w = F32(1, 2);
    te_tensor *gradient = nullptr;
    EXPECT_OK(te_scope_begin(ctx));
    kept = te_keep(te_neg(te_neg(F32(3, 4))));
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_OK(te_grad(te_sum(APPLY(op, te_mul(w, kept)), TE_ALL), 1, &w, &gradient));
    EXPECT(gradient, 3, 4);
    te_release(kept);
}

TEST(an_operator_without_a_gradient_says_so) {
    te_tensor *x = F32(1);
    te_tensor *gradient = nullptr;
    te_tensor *loss = APPLY(DEFINE(.name = "underived", .input_count = 1, .snippet = "a"), x);
    EXPECT_FAILS(te_grad(loss, 1, &x, &gradient), TE_ERR_UNSUPPORTED, "underived: it has no gradient");
}

TEST_ON_CPU(the_checker_finds_a_wrong_value_and_a_wrong_gradient) {
    const te_operator_check check = {.reference = rounded};
    EXPECT_FAILS(te_check_operator(DEFINE(.name = "floored", .input_count = 1, .snippet = "floor(a)"), &check),
                 TE_ERR_ARGUMENT, "floored, on cpu, at size 7 with dense inputs: element");
    const te_operator *steep =
        DEFINE(.name = "steep", .input_count = 1, .snippet = "round(a)", .gradient = straight_through);
    EXPECT_FAILS(te_check_operator(steep, &check), TE_ERR_ARGUMENT, "the gradient of float input 0");
}
