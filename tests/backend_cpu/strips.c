// Transposes larger than the last cache, which run in strips.
#include "schedules.h"

// Widths whose rows fit one strip or need several, and lie in few sets of the cache or in all.
static const struct {
    int64_t planes, width;
    te_dtype type;
} cases[] = {{1, 257, TE_F32},  {1, 9001, TE_F32}, {1, 2048, TE_F32}, {5, 1031, TE_F32},
             {1, 3001, TE_F64}, {2, 4099, TE_F16}, {1, 6007, TE_U8}};

static te_tensor *numbered_as(te_dtype type, te_shape shape, int64_t period) {
    return stored_as(type, te_reshape(te_mod(te_arange(ctx, TE_I32, (int64_t)count_of(shape)), period), shape));
}

static int64_t rows_of_case(int i) {
    return rows_beyond_caches(cases[i].planes * cases[i].width) * 4 / (int64_t)type_size(cases[i].type);
}

TEST_TABLE(two_transposes_meet_a_plain_operand, cases) {
    int64_t planes = cases[_i].planes, width = cases[_i].width, rows = rows_of_case(_i);
    te_tensor *plain = numbered_as(cases[_i].type, TE_SHAPE(planes, rows, width), 7);
    te_tensor *turned = numbered_as(cases[_i].type, TE_SHAPE(planes, width, rows), 127);
    te_tensor *common = numbered_as(TE_U8, TE_SHAPE(width, rows), 101);
    const double *actual = values_of(te_add(te_add(plain, te_transpose(turned)), te_transpose(common)));
    for (int64_t i = 0; i < planes * rows * width; i++) {
        int64_t across = i % width * rows + i / width % rows, plane = i / width / rows;
        EXPECT_EQUAL(actual[i], (double)(i % 7 + (plane * width * rows + across) % 127 + across % 101));
    }
}

TEST(one_kernel_stores_both_ways_round) {
    enum { WIDTH = 2503 };
    int64_t rows = rows_beyond_caches(WIDTH);
    te_tensor *doubled = te_mul(numbered_as(TE_F32, TE_SHAPE(rows, WIDTH), 8191), 2);
    te_tensor *turned = te_copy(te_transpose(doubled));
    EXPECT_OK(te_eval_many(TENSORS(doubled, turned)));
    const double *plain = values_of(doubled), *actual = values_of(turned);
    for (int64_t i = 0; i < rows * WIDTH; i++) {
        EXPECT_EQUAL(plain[i], (double)(i % 8191 * 2));
        EXPECT_EQUAL(actual[i % WIDTH * rows + i / WIDTH], plain[i]);
    }
}

TEST_EACH(strips_touch_nothing_beyond_their_operands, 2) {
    enum { WIDTH = 1201 };
    te_tensor *x = numbered_as(TE_F32, TE_SHAPE(WIDTH, rows_beyond_caches(WIDTH)), 8191);
    te_tensor *source = wrapped_like(x, TE_F32, _i), *target = wrapped_like(te_transpose(x), TE_F32, _i);
    EXPECT_OK(te_assign(source, x));
    EXPECT_OK(te_assign(target, te_transpose(source)));
    EXPECT_SAME(te_transpose(target), x);
}
