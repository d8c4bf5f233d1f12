// Every public function, given what it must refuse. The message starts with the function's name.
#include "support/test.h"

// clang-format off
#define UNARY(X, x)                                                                                                    \
    X(te_neg(x)) X(te_abs(x)) X(te_sign(x)) X(te_square(x)) X(te_floor(x)) X(te_ceil(x)) X(te_round(x)) X(te_relu(x))  \
    X(te_not(x)) X(te_copy(x)) X(te_reciprocal(x)) X(te_sqrt(x)) X(te_rsqrt(x)) X(te_exp(x)) X(te_expm1(x))            \
    X(te_log(x)) X(te_log1p(x)) X(te_sin(x)) X(te_cos(x)) X(te_tanh(x)) X(te_erf(x)) X(te_sigmoid(x)) X(te_gelu(x))    \
    X(te_gelu_tanh(x)) X(te_silu(x)) X(te_softplus(x)) X(te_isnan(x)) X(te_isinf(x)) X(te_cast(x, TE_F32))             \
    X(te_reshape(x, TE_SHAPE(-1))) X(te_broadcast(x, TE_SHAPE(2, 2))) X(te_transpose(x)) X(te_tril(x, 0))              \
    X(te_triu(x, 0)) X(te_one_hot(x, 2, TE_F32)) X(te_copy_to(ctx, x)) X(te_detach(x))

#define OVER_AXES(X, x, axes)                                                                                          \
    X(te_sum(x, axes)) X(te_prod(x, axes)) X(te_mean(x, axes)) X(te_var(x, axes)) X(te_logsumexp(x, axes))             \
    X(te_max(x, axes)) X(te_min(x, axes)) X(te_any(x, axes)) X(te_all(x, axes)) X(te_permute(x, axes))

#define ALONG_AXIS(X, x, axis)                                                                                         \
    X(te_cumsum(x, axis)) X(te_softmax(x, axis)) X(te_log_softmax(x, axis)) X(te_argmax(x, axis))                      \
    X(te_argmin(x, axis)) X(te_sort(x, axis)) X(te_argsort(x, axis)) X(te_topk(x, 1, axis, nullptr))                      \
    X(te_unsqueeze(x, axis)) X(te_squeeze(x, axis)) X(te_flip(x, axis)) X(te_slice(x, axis, 0, 1))                     \
    X(te_slice_by(x, axis, 0, 1, 1)) X(te_window(x, axis, 1, 1)) X(te_roll(x, axis, 1))

#define JOINED_ALONG_AXIS(X, a, b, axis)                                                                               \
    X(te_concat(TENSORS(a, b), axis)) X(te_stack(TENSORS(a, b), axis)) X(te_pad(a, axis, 1, 1, b))                     \
    X(te_take(a, b, axis)) X(te_take_along(a, b, axis)) X(te_index_add(a, b, a, axis)) X(te_index_add(a, a, b, axis))  \
    X(te_index_set(a, b, a, axis)) X(te_index_set(a, a, b, axis))

#define BINARY(X, a, b)                                                                                                \
    X(te_add(a, b)) X(te_sub(a, b)) X(te_mul(a, b)) X(te_div(a, b)) X(te_floor_div(a, b)) X(te_mod(a, b))              \
    X(te_pow(a, b)) X(te_maximum(a, b)) X(te_minimum(a, b)) X(te_atan2(a, b)) X(te_eq(a, b)) X(te_ne(a, b))            \
    X(te_lt(a, b)) X(te_le(a, b)) X(te_gt(a, b)) X(te_ge(a, b)) X(te_and(a, b)) X(te_or(a, b)) X(te_xor(a, b))         \
    X(te_shift_left(a, b)) X(te_shift_right(a, b))

#define WITH_ARGUMENT(X, a, b)                                                                                         \
    X(te_where(a, b, 0)) X(te_where(a, 0, b)) X(te_clip(a, b, 0)) X(te_clip(a, 0, b)) X(te_pad(a, 0, 1, 1, b))

#define FILLED(X, context, type, shape, value)                                                                         \
    X(te_full(context, type, shape, value)) X(te_uniform(context, type, shape, value))                                 \
    X(te_normal(context, type, shape, value))

#define WRAPPED(X, context, type, shape, data)                                                                         \
    X(te_wrap(context, type, shape, data)) X(te_wrap_const(context, type, shape, data))                                \
    X(te_wrap_strided(context, type, shape, strides, data))

// Of the layers, the operands that may not be left out.
#define LAYERS(X, x, good)                                                                                             \
    X(te_linear(x, good, nullptr)) X(te_linear(good, x, nullptr)) X(te_embedding(x, good)) X(te_embedding(good, x))          \
    X(te_rotary(x, nullptr, 10000)) X(te_dropout(x, 0.5, 1)) X(te_dropout(good, 0.5, x)) X(te_cross_entropy(x, good))     \
    X(te_cross_entropy(good, x)) X(te_layer_norm(x, nullptr, nullptr, 1)) X(te_rms_norm(x, nullptr, 1))                         \
    X(te_batch_norm(x, nullptr, nullptr, good, good, 1)) X(te_batch_norm_train(x, nullptr, nullptr, good, good, 1, 0.1))           \
    X(te_conv2d(good, x, nullptr, plainly, 1)) X(te_attention(x, good, good, nullptr))                               \
    X(te_attention(good, good, x, nullptr)) X(te_linear_attention(good, x, good, nullptr, nullptr))                             \
    X(te_linear_attention_suffix(x, good, good, nullptr, nullptr)) X(te_recompute(x, TENSORS(good)))                         \
    X(te_recompute(good, TENSORS(x))) X(te_conv2d(x, good, nullptr, plainly, 1))                                  \
    X(te_max_pool2d(x, 1, 1, plainly)) X(te_avg_pool2d(x, 1, 1, plainly))                              \
    X(te_im2col(x, 1, 1, plainly)) X(te_col2im(x, TE_SHAPE(1, 1, 1, 1), 1, 1, plainly))                \
    X(te_encode(x, TE_INT8)) X(te_decode(x, TE_INT8))
// clang-format on

static const int64_t strides[TE_MAX_RANK] = {1};
static const te_sliding plainly = {.stride = {1, 1}};
static float data[4];

// What the calls that follow are to fail with.
static struct {
    te_status status;
    const char *cause, *blamed;
} wanted;

static void want(te_status status, const char *cause, const char *blamed) {
    wanted.status = status, wanted.cause = cause, wanted.blamed = blamed;
}

static void expect_refusal(place where, const char *call, te_status status) {
    name_case("%s", call);
    expect_status(where, status, wanted.status, wanted.cause);
    const char *prefix = wanted.blamed ? wanted.blamed : text("%.*s: ", (int)strcspn(call, "("), call);
    if (strncmp(te_last_error(), prefix, strlen(prefix)) != 0) fail_at(where, "the message is %s", te_last_error());
}

static te_status status_of(te_tensor *t) {
    EXPECT_TRUE(t);
    return te_check(t);
}

#define REFUSED(call) expect_refusal(HERE, #call, status_of(call));
#define FAILS(call) expect_refusal(HERE, #call, call);
#define GIVES(call, value) expect_refusal(HERE, #call, (call) == (value) ? wanted.status : TE_OK);

// Fits every operand of every op.
static te_tensor *good() { return TENSOR(TE_I32, TE_SHAPE(1, 1), 0); }

static void expect_pair_refused(te_tensor *a, te_tensor *b) {
    BINARY(REFUSED, a, b)
    WITH_ARGUMENT(REFUSED, a, b)
    JOINED_ALONG_AXIS(REFUSED, a, b, 0)
    REFUSED(te_matmul(a, b))
    REFUSED(te_einsum("ij,jk", TENSORS(a, b)))
    FAILS(te_eval_many(TENSORS(a, b)))
    FAILS(te_assign(a, b))
}

static void expect_operand_refused(te_tensor *x) {
    UNARY(REFUSED, x)
    OVER_AXES(REFUSED, x, TE_AXES(0, 1))
    ALONG_AXIS(REFUSED, x, 0)
    FILLED(REFUSED, ctx, TE_F32, TE_SHAPE(1, 1), x)
    expect_pair_refused(x, good());
    expect_pair_refused(good(), x);
    LAYERS(REFUSED, x, good())
    expect_refusal(HERE, "te_quantize(x)", status_of(te_dequantize(te_quantize(x, TE_INT8, 32))));
    expect_refusal(HERE, "te_pack(x)", status_of(te_unpack(te_pack(x, nullptr, TE_INT8, 32))));
    FAILS(te_offload(x))
    FAILS(te_prefetch(x))
    FAILS(te_check(x))
    FAILS(te_eval(x))
    FAILS(te_read(x, data, 4))
    FAILS(te_write(x, data, 4))
    FAILS(te_print(x, stdout))
    FAILS(te_dump(x, stdout, TE_DUMP_PLAN))
    GIVES(te_read_start(x), nullptr)
    EXPECT_TRUE(isnan(te_item(x)));
    EXPECT_EQUAL(te_shape_of(x).rank, -1);
    EXPECT_EQUAL(te_dim(x, 0), -1);
    EXPECT_BETWEEN(te_dtype_of(x), TE_BOOL, TE_F64);
}

TEST(null_is_no_tensor) {
    want(TE_ERR_ARGUMENT, "NULL", nullptr);
    expect_operand_refused(nullptr);
    REFUSED(te_keep(nullptr))
    EXPECT_OK(te_scope_begin(ctx));
    REFUSED(te_scope_return(ctx, nullptr))
    EXPECT_TRUE(!te_context_of(nullptr));
    te_release(nullptr);
}

TEST(every_function_hands_an_error_on) {
    want(TE_ERR_IO, "the disk is on fire", "my_op: ");
    expect_operand_refused(te_error(ctx, TE_ERR_IO, "my_op: the disk is on fire"));
    expect_operand_refused(te_error(nullptr, TE_ERR_IO, "my_op: the disk is on fire"));
}

TEST(tensors_of_two_contexts_do_not_mix) {
    te_context *other = te_open(nullptr);
    te_tensor *theirs = te_zeros(other, TE_I32, TE_SHAPE(1, 1));
    want(TE_ERR_ARGUMENT, "context", nullptr);
    expect_pair_refused(good(), theirs);
    expect_pair_refused(theirs, good());
    FILLED(REFUSED, ctx, TE_F32, TE_SHAPE(1, 1), theirs)
    EXPECT_OK(te_scope_begin(ctx));
    REFUSED(te_scope_return(ctx, theirs))
    te_close(other);
}

TEST(null_is_no_context) {
    want(TE_ERR_ARGUMENT, "NULL", nullptr);
    FILLED(REFUSED, nullptr, TE_F32, TE_SHAPE(1), 1)
    WRAPPED(REFUSED, nullptr, TE_F32, TE_SHAPE(1), data)
    REFUSED(te_from_host(nullptr, TE_F32, TE_SHAPE(1), data))
    REFUSED(te_zeros(nullptr, TE_F32, TE_SHAPE(1)))
    REFUSED(te_arange(nullptr, TE_F32, 1))
    REFUSED(te_copy_to(nullptr, good()))
    REFUSED(te_scope_return(nullptr, good()))
    FAILS(te_set(nullptr, TE_OPT_FUSION, 1))
    FAILS(te_scope_begin(nullptr))
    FAILS(te_scope_end(nullptr))
    FAILS(te_sync(nullptr))
    FAILS(te_trim(nullptr))
    FAILS(te_read_finish(nullptr, data, 4))
    FAILS(te_record(nullptr))
    FAILS(te_commit(nullptr))
    FAILS(te_discard(nullptr))
    FAILS(te_run(nullptr))
    FAILS(te_dump_record(nullptr, stdout, TE_DUMP_PLAN))
    GIVES(te_compile(nullptr), nullptr)
    GIVES(te_stat(nullptr, TE_STAT_LAUNCHES), -1)
    EXPECT_TRUE(te_describe(nullptr));
    EXPECT_BETWEEN(te_read_is_done(nullptr), 0, 1);
    te_plan_free(nullptr);
    te_close(nullptr);
}

TEST(null_is_no_array_text_or_stream) {
    want(TE_ERR_ARGUMENT, "NULL", nullptr);
    REFUSED(te_from_host(ctx, TE_F32, TE_SHAPE(1), nullptr))
    REFUSED(te_concat(1, nullptr, 0))
    REFUSED(te_stack(1, nullptr, 0))
    REFUSED(te_einsum("ij", 1, nullptr))
    REFUSED(te_einsum(nullptr, TENSORS(good())))
    REFUSED(te_error(ctx, TE_ERR_IO, nullptr))
    FAILS(te_eval_many(1, nullptr))
    FAILS(te_read(good(), nullptr, 4))
    FAILS(te_write(good(), nullptr, 4))
    FAILS(te_print(good(), nullptr))
    FAILS(te_dump(good(), nullptr, TE_DUMP_PLAN))
    EXPECT_OK(te_eval_many(0, nullptr));
    EXPECT_OK(te_record(ctx));
    FAILS(te_dump_record(ctx, nullptr, TE_DUMP_PLAN))
    EXPECT_OK(te_commit(ctx));
    if (!on_cpu()) return;
    WRAPPED(REFUSED, ctx, TE_F32, TE_SHAPE(1), nullptr)
    REFUSED(te_wrap_strided(ctx, TE_F32, TE_SHAPE(1), nullptr, data))
}

static const int bad_enums[] = {-1, 99, 256, INT32_MAX};

TEST_TABLE(an_enum_out_of_range_is_refused, bad_enums) {
    int bad = bad_enums[_i];
    te_dtype type = (te_dtype)bad;
    want(TE_ERR_ARGUMENT, nullptr, nullptr);
    FILLED(REFUSED, ctx, type, TE_SHAPE(1), 1)
    REFUSED(te_from_host(ctx, type, TE_SHAPE(1), data))
    REFUSED(te_zeros(ctx, type, TE_SHAPE(1)))
    REFUSED(te_arange(ctx, type, 1))
    REFUSED(te_cast(good(), type))
    REFUSED(te_one_hot(good(), 2, type))
    REFUSED(te_encode(F32(1), (te_format)bad))
    REFUSED(te_decode(good(), (te_format)bad))
    REFUSED(te_error(ctx, (te_status)bad, "message"))
    FAILS(te_set(ctx, (te_option)bad, 1))
    FAILS(te_dump(good(), stdout, (te_dump_format)bad))
    GIVES(te_stat(ctx, (te_statistic)bad), -1)
    EXPECT_OK(te_record(ctx));
    FAILS(te_dump_record(ctx, stdout, (te_dump_format)bad))
    EXPECT_OK(te_commit(ctx));

    te_arg argument = {.kind = (te_arg_kind)bad};
    BINARY(REFUSED, good(), argument)
    BINARY(REFUSED, argument, good())
    WITH_ARGUMENT(REFUSED, good(), argument)
    FILLED(REFUSED, ctx, TE_F32, TE_SHAPE(1), argument)
    FAILS(te_assign(good(), argument))
    if (!on_cpu()) return;
    WRAPPED(REFUSED, ctx, type, TE_SHAPE(1), data)
}

TEST(two_numbers_have_no_context) {
    want(TE_ERR_ARGUMENT, "tensor", nullptr);
    BINARY(REFUSED, 1, 2)
}

TEST(options_are_not_negative) {
    EXPECT_FAILS(te_set(ctx, TE_OPT_MEMORY_LIMIT, -1), TE_ERR_ARGUMENT, "te_set");
    EXPECT_FAILS(te_set(ctx, TE_OPT_THREADS, -1), TE_ERR_ARGUMENT, "te_set");
    te_set(ctx, TE_OPT_THREADS, INT64_MAX);
    EXPECT_TILED(te_neg(filled(TE_SHAPE(1000000), 1)), 1000000, -1);
}

static const int bad_axes[] = {3, -4, TE_MAX_RANK, 256, INT32_MAX, INT32_MIN};

TEST_TABLE(an_axis_out_of_range_is_refused, bad_axes) {
    int axis = bad_axes[_i];
    want(TE_ERR_ARGUMENT, "axis", nullptr);
    OVER_AXES(REFUSED, good(), TE_AXES(0, axis))
    ALONG_AXIS(REFUSED, good(), axis)
    JOINED_ALONG_AXIS(REFUSED, good(), good(), axis)
    GIVES(te_dim(good(), axis), -1)
}

TEST(a_bad_count_of_axes_is_refused) {
    const te_axes lists[] = {{.count = -2}, {.count = TE_MAX_RANK + 1}, {.count = INT32_MAX}, {.count = 2}};
    want(TE_ERR_ARGUMENT, nullptr, nullptr);
    for (size_t i = 0; i < COUNT(lists); i++) {
        OVER_AXES(REFUSED, good(), lists[i])
    }
}

static const struct {
    te_shape shape;
    te_status status;
    const char *cause;
} bad_shapes[] = {
    {{2, {1, -2}}, TE_ERR_SHAPE, "negative"},
    {{2, {0, INT64_MIN}}, TE_ERR_SHAPE, "negative"},
    {{-1, {}}, TE_ERR_SHAPE, "rank"},
    {{TE_MAX_RANK + 1, {}}, TE_ERR_SHAPE, "rank"},
    {{INT32_MAX, {}}, TE_ERR_SHAPE, "rank"},
    {{2, {1, (INT64_C(1) << 56) + 1}}, TE_ERR_LIMIT, "2^56"},
    {{2, {INT64_C(1) << 32, INT64_C(1) << 32}}, TE_ERR_LIMIT, "2^56"},
    {{2, {INT64_MAX, INT64_MAX}}, TE_ERR_LIMIT, "2^56"},
};

TEST_TABLE(a_bad_shape_is_refused, bad_shapes) {
    te_shape shape = bad_shapes[_i].shape;
    want(bad_shapes[_i].status, bad_shapes[_i].cause, nullptr);
    FILLED(REFUSED, ctx, TE_F32, shape, 1)
    REFUSED(te_from_host(ctx, TE_F32, shape, data))
    REFUSED(te_zeros(ctx, TE_F32, shape))
    REFUSED(te_broadcast(good(), shape))
    REFUSED(te_reshape(good(), shape))
    if (shape.rank == 2) REFUSED(te_arange(ctx, TE_F32, shape.dim[0] > 1 ? INT64_MAX : shape.dim[1]))
    if (!on_cpu()) return;
    WRAPPED(REFUSED, ctx, TE_F32, shape, data)
}

// Whether such a window is refused or is as good as a smaller one, working out its sizes must not overflow.
TEST(extreme_windows_are_refused_or_harmless) {
    const int64_t extremes[] = {-1, INT64_MIN, INT64_MAX, INT64_MAX / 2 + 1};
    te_tensor *images = filled(TE_SHAPE(1, 1, 3, 3), 1);
    for (size_t i = 0; i < COUNT(extremes); i++) {
        int64_t n = extremes[i];
        name_case("%lld", (long long)n);
        te_tensor *refused[] = {te_conv2d(images, images, nullptr, (te_sliding){.padding = {n, n}}, 1),
                                te_conv2d(images, images, nullptr, (te_sliding){.dilation = {n, n}}, 1),
                                te_conv2d(images, images, nullptr, plainly, n),
                                te_max_pool2d(images, n, n, plainly),
                                te_im2col(images, n, n, (te_sliding){.dilation = {3, 3}}),
                                te_col2im(counting(TE_SHAPE(1, 1, 1)), TE_SHAPE(1, 1, n, n), 1, 1, plainly)};
        for (size_t j = 0; j < COUNT(refused); j++) EXPECT_TRUE(te_check(refused[j]) != TE_OK);
        te_tensor *strided = te_conv2d(images, images, nullptr, (te_sliding){.stride = {n, n}}, 1);
        if (n < 0) EXPECT_TRUE(te_check(strided) != TE_OK);
        if (te_check(strided) == TE_OK) EXPECT(strided, 9);
    }
}
