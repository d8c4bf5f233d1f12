// te_dump in its four formats, and TE_DUMP.
#include "support/test.h"

#include <jansson.h>

enum { FORMAT_COUNT = TE_DUMP_JSON + 1 };

static char *dump_of(te_tensor *t, te_dump_format format) { return CAPTURE(EXPECT_OK(te_dump(t, out, format))); }

static char *dump_of_record(te_dump_format format) { return CAPTURE(EXPECT_OK(te_dump_record(ctx, out, format))); }

static int occurrences(const char *whole, const char *part) {
    int count = 0;
    for (; (whole = strstr(whole, part)); whole++) count++;
    return count;
}

// A contraction, then a reduction.
static te_tensor *classifier() {
    te_tensor *scores = te_matmul(sample(TE_SHAPE(5, 7), 1), sample(TE_SHAPE(7, 3), 2));
    return written_softmax(te_add(scores, sample(TE_SHAPE(3), 3)));
}

static void free_json(void *json) { json_decref(json); }

static json_t *parsed(const char *dump) {
    json_error_t error;
    json_t *json = json_loads(dump, JSON_REJECT_DUPLICATES, &error);
    if (!json) FAIL("line %d: %s, in\n%s", error.line, error.text, dump);
    defer(free_json, json);
    return json;
}

TEST_EACH(a_dump_runs_compiles_and_allocates_nothing, FORMAT_COUNT) {
    reopen();
    te_tensor *y = classifier();
    int64_t peak = statistic(TE_STAT_BYTES_PEAK);
    const char *dump = dump_of(y, (te_dump_format)_i);
    EXPECT_AT_LEAST(strlen(dump), 100);
    EXPECT_TEXT(dump_of(y, (te_dump_format)_i), dump);
    EXPECT_EQUAL(statistic(TE_STAT_LAUNCHES), 0);
    EXPECT_EQUAL(kernels_loaded(), 0);
    EXPECT_EQUAL(statistic(TE_STAT_BYTES_PEAK), peak);
    EXPECT_TILED_NEAR(te_sum(y, TE_AXES(1)), 1e-6, 5, 1);
}

TEST(gathered_rows_count_among_the_bytes_moved) {
    te_tensor *table = sample(TE_SHAPE(100, 32), 1);
    // 8 bytes of indices, and two rows of 128 bytes both read and written.
    EXPECT_CONTAINS(dump_of(te_take(table, I32(5, 7), 0), TE_DUMP_PLAN), "moves   520 B");
}

TEST(the_plan_shows_kinds_shapes_formulas_and_bytes) {
    const char *dump = dump_of(classifier(), TE_DUMP_PLAN);
    const char *parts[] = {"contract", "reduce", "f32[5,7]", "f32[7,3]", "f32[5,3]",
                           "exp(",     " + ",    " - ",      " / ",      "eager"};
    for (size_t i = 0; i < COUNT(parts); i++) EXPECT_CONTAINS(dump, parts[i]);
}

TEST(the_plan_of_a_record_shows_what_is_written_in_place) {
    te_tensor *w = F32(1, 2), *g = F32(4, 8);
    EXPECT_OK(te_record(ctx));
    te_assign(w, te_sub(w, te_mul(0.25, g)));
    const char *dump = dump_of_record(TE_DUMP_PLAN);
    EXPECT_CONTAINS(dump, "map");
    EXPECT_CONTAINS(dump, "in place");
    EXPECT_CONTAINS(dump, "0.25");
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_OK(te_commit(ctx))), 1);
    EXPECT(w, 0, 0);
}

TEST_EACH(dumping_a_record_leaves_it_open_and_whole, FORMAT_COUNT) {
    te_tensor *w = F32(1, 2);
    EXPECT_OK(te_record(ctx));
    te_tensor *doubled = te_mul(w, 2);
    te_assign(w, doubled);
    EXPECT_EQUAL(RISE(TE_STAT_LAUNCHES, EXPECT_AT_LEAST(strlen(dump_of_record((te_dump_format)_i)), 50)), 0);
    te_assign(w, te_add(w, doubled));
    EXPECT_OK(te_commit(ctx));
    EXPECT(w, 4, 8);
}

TEST(the_source_is_in_the_language_of_the_device) {
    const char *dump = dump_of(classifier(), TE_DUMP_SOURCE);
    EXPECT_EQUAL(occurrences(dump, "#version"), on_cpu() ? 0 : 2);
    EXPECT_CONTAINS(dump, on_cpu() ? "vector_size" : "void main()");
    EXPECT_EQUAL(occurrences(dump, "{"), occurrences(dump, "}"));
}

TEST(the_source_holds_no_size_and_no_number) {
    const char *dump = dump_of(te_mul(filled(TE_SHAPE(7919), 1), 1234.5), TE_DUMP_SOURCE);
    dump = strchr(dump, '\n'); // the first line is the dump's heading
    EXPECT_EQUAL(occurrences(dump, "7919") + occurrences(dump, "1234.5"), 0);
}

TEST(dot_is_a_closed_graph) {
    const char *dump = dump_of(classifier(), TE_DUMP_DOT);
    EXPECT_TRUE(strncmp(dump, "digraph", strlen("digraph")) == 0);
    EXPECT_CONTAINS(dump, "contract");
    EXPECT_CONTAINS(dump, "reduce");
    EXPECT_AT_LEAST(occurrences(dump, "->"), 5);
    EXPECT_EQUAL(occurrences(dump, "{"), occurrences(dump, "}"));
    EXPECT_EQUAL((occurrences(dump, "\"") - occurrences(dump, "\\\"")) % 2, 0);
}

TEST(json_lists_the_launches_that_then_run) {
    te_tensor *y = classifier();
    json_t *kernels = json_object_get(parsed(dump_of(y, TE_DUMP_JSON)), "kernels");
    EXPECT_EQUAL(json_array_size(kernels), 2);
    EXPECT_CONTAINS(json_string_value(json_object_get(json_array_get(kernels, 0), "kind")), "contract");
    EXPECT_CONTAINS(json_string_value(json_object_get(json_array_get(kernels, 1), "kind")), "reduce");
    EXPECT_EQUAL(launches_of(y), 2);
}

TEST_EACH(every_kind_of_kernel_and_number_can_be_dumped, FORMAT_COUNT) {
    te_tensor *x = te_clip(te_add(sample(TE_SHAPE(4, 6), 1), NAN), -INFINITY, INFINITY);
    te_tensor *moved = te_concat(TENSORS(te_pad(te_cumsum(x, 1), 0, 1, 1, 0), te_sort(x, 0)), 0);
    te_tensor *scattered = te_index_add(moved, I32(0, 0), te_uniform(ctx, TE_F32, TE_SHAPE(2, 6), 1), 0);
    te_tensor *y = te_argmax(te_reshape(te_transpose(te_take(scattered, I32(1, 2, 3, 0), 0)), TE_SHAPE(4, 6)), 0);
    te_tensor *subjects[] = {y, F32(1, 2), te_neg(filled(TE_SHAPE(0, 3), 0))};
    for (size_t i = 0; i < COUNT(subjects); i++) {
        const char *dump = dump_of(subjects[i], (te_dump_format)_i);
        if (_i == TE_DUMP_JSON) EXPECT_TRUE(json_is_object(parsed(dump)));
        if (i == 0 && _i != TE_DUMP_SOURCE) EXPECT_CONTAINS(dump, "scatter");
    }
}

TEST(a_dump_reports_errors) {
    te_tensor *error = te_add(F32(1, 2), F32(1, 2, 3));
    EXPECT_TEXT(CAPTURE(EXPECT_FAILS(te_dump(error, out, TE_DUMP_PLAN), TE_ERR_SHAPE, "te_add")), "");
    EXPECT_FAILS(te_dump_record(ctx, temporary_file(), TE_DUMP_PLAN), TE_ERR_STATE, "te_dump_record");

    FILE *full = fopen("/dev/full", "w");
    EXPECT_TRUE(full);
    te_status status = te_dump(classifier(), full, TE_DUMP_PLAN);
    fclose(full);
    EXPECT_FAILS(status, TE_ERR_IO, "te_dump");
}

static void run_softmax() { stored(written_softmax(sample(TE_SHAPE(5, 9), 1))); }

TEST(the_environment_can_ask_for_each_new_plan) {
    set_env("TE_DUMP", "1");
    reopen();
    const char *first = console_output_of(run_softmax);
    EXPECT_CONTAINS(first, "reduce");
    EXPECT_CONTAINS(first, "exp(");
    EXPECT_TEXT(console_output_of(run_softmax), "");
    EXPECT_CONTAINS(console_output_of(expect_small_expression), "map");
}

TEST_EACH(nothing_is_printed_unasked, 2) {
    set_env("TE_DUMP", _i ? "0" : nullptr);
    reopen();
    EXPECT_TEXT(console_output_of(run_softmax), "");
}
