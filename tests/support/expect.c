#include "support/expect.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static char case_name[256];

void name_case(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
}

void fail_at(place where, const char *format, ...) {
    char message[3000];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    _ck_assert_failed(where.file, where.line, "", "%s%s%s", case_name, *case_name ? ": " : "", message);
    abort();
}

bool matches(double actual, double expected, double tolerance) {
    if (isnan(expected)) return isnan(actual);
    if (isinf(expected)) return actual == expected;
    return fabs(actual - expected) <= tolerance * fmax(1, fabs(expected));
}

void expect_values(place where, te_tensor *t, double tolerance, size_t copies, size_t count, const double *values) {
    const double *actual = values_at(where, t);
    if (size_of(t) != copies * count) fail_at(where, "%zu elements, expected %zu", size_of(t), copies * count);
    for (size_t i = 0; i < copies * count; i++)
        if (!matches(actual[i], values[i % count], tolerance))
            fail_at(where, "%s element %zu of %zu is %.17g, expected %.17g", type_name(te_dtype_of(t)), i,
                    copies * count, actual[i], values[i % count]);
}

void expect_bytes(place where, te_tensor *t, size_t bytes, const void *data) {
    const uint8_t *expected = data;
    uint8_t *actual = scratch(bytes);
    expect_status(where, te_read(t, actual, bytes), TE_OK, nullptr);
    size_t size = type_size(te_dtype_of(t));
    for (size_t i = 0; i < bytes; i++)
        if (actual[i] != expected[i])
            fail_at(where, "byte %zu of element %zu is 0x%02x, expected 0x%02x", i % size, i / size, actual[i],
                    expected[i]);
}

static const char *description_of(place where, const te_tensor *t) {
    expect_status(where, te_check(t), TE_OK, nullptr);
    te_shape shape = te_shape_of(t);
    const char *sizes = "";
    for (int axis = 0; axis < shape.rank; axis++)
        sizes = text("%s%s%lld", sizes, axis ? "," : "", (long long)shape.dim[axis]);
    return text("%s[%s]", type_name(te_dtype_of(t)), sizes);
}

void expect_description(place where, const te_tensor *t, const char *description) {
    const char *actual = description_of(where, t);
    if (strcmp(actual, description) != 0) fail_at(where, "it is %s, expected %s", actual, description);
}

void expect_type(place where, const te_tensor *t, te_dtype type) {
    expect_status(where, te_check(t), TE_OK, nullptr);
    if (te_dtype_of(t) != type) fail_at(where, "it is %s, expected %s", type_name(te_dtype_of(t)), type_name(type));
}

static const char *status_name(te_status status) {
    static const char *const names[] = {"OK",     "ARGUMENT", "SHAPE",  "DTYPE", "STATE",      "LIMIT",
                                        "MEMORY", "COMPILE",  "DEVICE", "IO",    "UNSUPPORTED"};
    return (size_t)status < COUNT(names) ? names[status] : "unknown";
}

void expect_status(place where, te_status actual, te_status expected, const char *words) {
    if (actual != expected)
        fail_at(where, "status %s, expected %s: %s", status_name(actual), status_name(expected),
                actual == TE_OK ? "no error" : te_last_error());
    if (words) expect_contains(where, te_last_error(), words);
}

void expect_error(place where, const te_tensor *t, te_status expected, const char *words) {
    if (!t) fail_at(where, "NULL instead of an error tensor");
    expect_status(where, te_check(t), expected, words);
    if (te_shape_of(t).rank != -1) fail_at(where, "an error tensor of rank %d", te_shape_of(t).rank);
}

void expect_contains(place where, const char *whole, const char *part) {
    if (!whole || !strstr(whole, part)) fail_at(where, "\"%s\" is not in \"%s\"", part, whole ? whole : "NULL");
}

void expect_text(place where, const char *actual, const char *expected) {
    if (strcmp(actual, expected) != 0) fail_at(where, "the text is\n%s\nexpected\n%s", actual, expected);
}

void expect_same(place where, te_tensor *a, te_tensor *b) {
    expect_description(where, a, description_of(where, b));
    size_t bytes = size_of(b) * type_size(te_dtype_of(b));
    void *expected = scratch(bytes);
    expect_status(where, te_read(b, expected, bytes), TE_OK, nullptr);
    expect_bytes(where, a, bytes, expected);
}

void expect_between(place where, double actual, double least, double most) {
    if (actual >= least && actual <= most) return;
    if (least == most) fail_at(where, "it is %.17g, expected %.17g", actual, least);
    fail_at(where, "it is %.17g, expected %.17g to %.17g", actual, least, most);
}
