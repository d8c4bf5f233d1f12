// Maps that have loops without masks for what lies within all their bounds. Eager mode stores each padding, and so
// needs none of those.
#include "schedules.h"

typedef te_tensor *stencil(te_tensor *x);

static te_tensor *shifted(te_tensor *x, int64_t down, int64_t across, double padding) {
    te_tensor *padded = te_pad(te_pad(x, 0, 2, 2, padding), 1, 3, 3, padding + 1);
    return te_slice(te_slice(padded, 0, 2 + down, 2 + down + te_dim(x, 0)), 1, 3 + across, 3 + across + te_dim(x, 1));
}

static te_tensor *walled(te_tensor *x) {
    return te_add(te_sub(shifted(x, -2, 1, 0), shifted(x, 1, -3, 1)), te_mul(shifted(x, 0, 3, 2), x));
}

static te_tensor *periodic(te_tensor *x) {
    return te_sub(te_add(te_roll(x, 1, 1), te_roll(te_roll(x, 0, -1), 1, -2)), te_roll(x, 0, 3));
}

static te_tensor *flat(te_tensor *x) {
    te_tensor *line = te_reshape(x, TE_SHAPE(-1));
    return te_sub(te_roll(line, 0, 37), te_roll(line, 0, -5));
}

static te_tensor *costly(te_tensor *x) { return periodic(te_floor_div(x, 2)); }

static te_tensor *every_other(te_tensor *x) {
    return te_slice_by(walled(te_reshape(x, TE_SHAPE(-1, te_dim(x, 1) * 4))), 1, 1, te_dim(x, 1) * 4, 2);
}

static stencil *const stencils[] = {walled, periodic, flat, costly, every_other};

static te_tensor *eagerly(stencil *compute, te_tensor *x) {
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 0));
    te_tensor *result = stored(compute(x));
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
    return result;
}

// A roll whose shorter part fills a vector has a loop for that too.
static void expect_interior(te_tensor *t) {
    const char *plan = CAPTURE(EXPECT_OK(te_dump(t, out, TE_DUMP_PLAN)));
    if (!strstr(plan, "parts without masks")) EXPECT_CONTAINS(plan, "masks only at the edges");
}

// The widths are those of brief rows and of long ones, and end at every lane.
TEST_TABLE(interiors_agree_with_eager_mode, stencils) {
    for (int64_t step = 0; step < 34; step++) {
        int64_t width = step % 2 ? 2100 + step / 2 : 90 + step / 2;
        name_case("rows of %d", (int)width);
        te_tensor *x = whole_numbers(TE_F32, step % 2 ? 60 : 400, width);
        if (stencils[_i] != costly) expect_interior(stencils[_i](x));
        EXPECT_SAME(stencils[_i](x), eagerly(stencils[_i], x));
    }
}

static const te_dtype types[] = {TE_I8, TE_BF16, TE_F64, TE_I64};

TEST_TABLE(interiors_come_in_every_size_of_element, types) {
    te_tensor *x = whole_numbers(types[_i], 131, 2203);
    expect_interior(periodic(x));
    EXPECT_SAME(periodic(x), eagerly(periodic, x));
}

TEST(an_interior_that_is_written_in_place_is_written_once) {
    te_tensor *x = whole_numbers(TE_F32, 301, 101), *sum = whole_numbers(TE_F32, 301, 101);
    te_tensor *expected = stored(te_add(sum, eagerly(walled, x)));
    EXPECT_OK(te_assign(sum, te_add(sum, walled(x))));
    EXPECT_SAME(sum, expected);
}

TEST(an_interior_may_bypass_the_caches) {
    te_tensor *x = whole_numbers(TE_F32, 4001, 2503);
    ck_assert_double_eq(te_item(te_max(te_abs(te_sub(stored(walled(x)), eagerly(walled, x))), TE_ALL)), 0);
}

TEST(parts_that_meet_have_no_interior) {
    te_tensor *x = whole_numbers(TE_F32, 301, 200);
    te_tensor *halves = te_add(te_roll(x, 1, 100), te_roll(x, 1, 90));
    ck_assert_ptr_null(strstr(CAPTURE(EXPECT_OK(te_dump(halves, out, TE_DUMP_PLAN))), "edges"));
}
