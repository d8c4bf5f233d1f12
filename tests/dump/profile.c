// TE_PROFILE's table and trace. Times are only compared with each other.
#include "support/test.h"

#include <fenv.h>
#include <jansson.h>

enum { SIDE = 96, PRODUCTS = 3 };

static double total;
static int raised;

static void run_products_and_a_sum() {
    static float ones[SIDE * SIDE];
    for (size_t i = 0; i < COUNT(ones); i++) ones[i] = 1;
    feclearexcept(FE_ALL_EXCEPT);
    te_context *own = te_open(nullptr);
    te_tensor *x = te_from_host(own, TE_F32, TE_SHAPE(SIDE, SIDE), ones), *product = nullptr;
    for (int i = 0; i < PRODUCTS; i++) te_eval(product = te_matmul(x, x));
    total = te_item(te_sum(product, TE_ALL));
    te_close(own);
    raised = fetestexcept(FE_ALL_EXCEPT);
}

static char *profile_into(const char *folder) {
    set_env("TE_PROFILE", "1");
    set_env("TE_PROFILE_DIR", folder);
    char *printed = console_output_of(run_products_and_a_sum);
    EXPECT_TRUE(total == SIDE * SIDE * SIDE);
    EXPECT_EQUAL(raised, 0);
    return printed;
}

typedef struct {
    double calls, milliseconds, percent, microseconds, gigabytes, gigaflops;
} figures;

static figures row_of(char *table, const char *kernel) {
    char *at = strstr(table, kernel);
    if (!at) FAIL("no %s in\n%s", kernel, table);
    while (at[-1] != '\n') at--;
    double read[6];
    for (size_t i = 0; i < COUNT(read); i++) read[i] = strtod(at, &at);
    return (figures){read[0], read[1], read[2], read[3], read[4], read[5]};
}

// A rate is printed to a tenth, and so is the time that it was found from.
static void expect_work(double rate, double microseconds, double work) {
    EXPECT_AT_MOST((rate - 0.05) * (microseconds - 0.05) * 1e3, work);
    EXPECT_AT_MOST(work, (rate + 0.05) * (microseconds + 0.05) * 1e3);
}

TEST(the_profile_counts_the_calls_and_the_work_of_each_kernel) {
    char *table = profile_into(temporary_folder());
    figures product = row_of(table, "contract, "), sum = row_of(table, "reduce, ");
    EXPECT_TRUE(product.calls == PRODUCTS && sum.calls == 1);
    EXPECT_AT_MOST(fabs(product.percent + sum.percent - 100), 0.11);
    expect_work(product.gigaflops, product.microseconds, 2.0 * SIDE * SIDE * SIDE);
    expect_work(product.gigabytes, product.microseconds, 3.0 * SIDE * SIDE * sizeof(float));
}

static void free_json(void *json) { json_decref(json); }

TEST(the_trace_has_an_event_for_each_launch_in_order) {
    char *path = strstr(profile_into(temporary_folder()), "trace in ");
    EXPECT_TRUE(path);
    path[strcspn(path, "\n")] = 0;
    json_t *events = json_load_file(path + strlen("trace in "), 0, nullptr);
    defer(free_json, events);
    EXPECT_EQUAL(json_array_size(events), 1 + PRODUCTS + 1);
    double before = 0;
    for (size_t i = 1; i < json_array_size(events); i++) {
        const char *name = "", *phase = "";
        double start = -1, duration = -1;
        json_unpack(json_array_get(events, i), "{s:s, s:s, s:F, s:F}", "name", &name, "ph", &phase, "ts", &start, "dur",
                    &duration);
        EXPECT_CONTAINS(name, i <= PRODUCTS ? "contract" : "reduce");
        EXPECT_TEXT(phase, "X");
        EXPECT_TRUE(start >= before && duration >= 0);
        before = start;
    }
}

TEST(a_trace_that_cannot_be_written_leaves_the_table) {
    char *printed = profile_into(text("%s/missing", temporary_folder()));
    EXPECT_CONTAINS(printed, "cannot write");
    EXPECT_TRUE(row_of(printed, "contract, ").calls == PRODUCTS);
}
