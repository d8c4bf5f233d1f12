// What the back end asks of the driver, and how it takes the driver's refusals.
#include "faulty_loader.h"
#include "support/test.h"

#include <fenv.h>

static void mend_loader(void *) { loader = (loader_switches){}; }

static void close_context(void *context) { te_close(context); }

static te_context *open_own() {
    te_context *own = te_open(getenv("TE_DEVICE"));
    if (!own) FAIL("%s", te_last_error());
    defer(close_context, own);
    defer(mend_loader, nullptr);
    return own;
}

static te_tensor *doubled_sum(te_context *own, int64_t count) {
    te_tensor *x = te_full(own, TE_F32, TE_SHAPE(count), 1);
    return te_eval(x) == TE_OK ? te_sum(te_mul(x, 2), TE_ALL) : x;
}

TEST(a_device_is_chosen_by_index_or_by_name_in_any_case) {
    const char *names[] = {"vulkan:0", "vulkan:LLVMpipe"};
    for (size_t i = 0; i < COUNT(names); i++) {
        te_context *own = te_open(names[i]);
        if (!own) FAIL("%s", te_last_error());
        defer(close_context, own);
        EXPECT_CONTAINS(te_describe(own), i ? "software device" : "Vulkan 1.");
    }
}

TEST(a_selector_that_matches_nothing_lists_the_devices) {
    ck_assert_ptr_null(te_open("vulkan:abacus"));
    EXPECT_CONTAINS(te_last_error(), "no Vulkan device matches \"abacus\" (0: ");
    ck_assert_ptr_null(te_open("vulkan:99"));
}

TEST(a_device_that_will_not_do_says_what_it_lacks) {
    defer(mend_loader, nullptr);
    loader.lacks_int64 = true;
    ck_assert_ptr_null(te_open("vulkan"));
    EXPECT_CONTAINS(te_last_error(), "lacks 64-bit integers");
}

TEST(a_device_without_f64_refuses_only_that) {
    loader.lacks_f64 = true;
    te_context *own = open_own();
    EXPECT_CONTAINS(te_describe(own), "no f64");
    EXPECT_FAILS(te_eval(te_exp(te_arange(own, TE_F64, 4))), TE_ERR_UNSUPPORTED, "f64");
    ck_assert(te_item(doubled_sum(own, 10)) == 20);
}

TEST(running_out_of_device_memory_leaves_the_context_working) {
    te_context *own = open_own();
    loader.out_of_memory = true;
    EXPECT_FAILS(te_eval(te_arange(own, TE_F32, 1 << 22)), TE_ERR_MEMORY, "out of device memory");
    loader.out_of_memory = false;
    ck_assert(te_item(doubled_sum(own, 1 << 22)) == 1 << 23);
}

// Slight work is submitted only with what follows it, and so fails then.
TEST_EACH(a_lost_device_fails_for_good, 2) {
    te_context *own = open_own();
    te_tensor *x = doubled_sum(own, 10);
    ck_assert(te_item(x) == 20);
    loader.device_lost = true;
    if (_i) EXPECT_OK(te_eval(te_add(x, 1)));
    EXPECT_FAILS(_i ? te_sync(own) : te_eval(te_add(x, te_arange(own, TE_F32, 1 << 20))), TE_ERR_DEVICE, "lost");
    loader.device_lost = false;
    EXPECT_FAILS(te_eval(te_add(x, 2)), TE_ERR_DEVICE, "lost");
    EXPECT_FAILS(te_read(x, &(float){0}, sizeof(float)), TE_ERR_DEVICE, "lost");
    EXPECT_FAILS(te_sync(own), TE_ERR_DEVICE, "lost");
}

TEST(a_plan_and_its_small_uploads_are_one_submission) {
    EXPECT_OK(te_sync(ctx));
    int before = loader.submissions;
    te_tensor *x = counting(TE_SHAPE(64, 64));
    ck_assert_int_ge(launches_of(te_matmul(te_matmul(x, x), te_matmul(x, counting(TE_SHAPE(64, 64))))), 2);
    ck_assert_int_eq(loader.submissions - before, 1);
}

TEST(slight_plans_share_their_submissions) {
    te_tensor *x = counting(TE_SHAPE(3));
    EXPECT_OK(te_sync(ctx));
    int before = loader.submissions;
    for (int step = 0; step < 100; step++) EXPECT_OK(te_assign(x, te_add(x, 1)));
    ck_assert_int_eq(loader.submissions - before, 3);
    EXPECT(x, 100, 101, 102);
}

TEST(freed_neighbours_are_joined_and_used_again) {
    te_context *own = open_own();
    int before = 0;
    for (int64_t round = 0; round < 40; round++) {
        if (round == 1) before = loader.allocations;
        EXPECT_OK(te_scope_begin(own));
        int64_t parts = 1 + round % 5;
        for (int64_t i = 0; i < parts; i++) EXPECT_OK(te_eval(te_arange(own, TE_F32, 5000000 / parts + 1000 * round)));
        EXPECT_OK(te_scope_end(own));
    }
    ck_assert_int_eq(loader.allocations, before);
}

static void use_every_operation(te_context *own) {
    static float values[2 << 20];
    te_tensor *x = te_from_host(own, TE_F32, TE_SHAPE(COUNT(values)), values);
    EXPECT_OK(te_assign(x, te_add(x, 1)));
    EXPECT_OK(te_record(own));
    EXPECT_OK(te_assign(x, te_add(x, x)));
    te_plan *plan = te_compile(own);
    EXPECT_OK(te_run(plan));
    te_plan_free(plan);
    te_reading *reading = te_read_start(x);
    (void)te_read_is_done(reading);
    EXPECT_OK(te_read_finish(reading, values, sizeof values));
    EXPECT_OK(te_read(x, values, sizeof values));
    EXPECT_OK(te_sync(own));
    EXPECT_OK(te_trim(own));
}

TEST(the_exceptions_that_a_driver_raises_stay_out_of_the_host) {
    defer(mend_loader, nullptr);
    loader.raises_exceptions = true;
    feclearexcept(FE_ALL_EXCEPT);
    te_context *own = te_open(nullptr);
    use_every_operation(own);
    te_close(own);
    EXPECT_EQUAL(fetestexcept(FE_ALL_EXCEPT), 0);
}
