// Assertions on tensors and statuses. Unlike Check's own they cost nothing when they hold, so loops may use them.
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include "support/tensors.h"

#include <math.h>

typedef struct {
    const char *file;
    int line;
} place;

#define HERE ((place){__FILE__, __LINE__})
#define FAIL(...) fail_at(HERE, __VA_ARGS__)

// The elements of `t` in row-major order. NaN matches NaN alone, and the two zeros match each other.
#define EXPECT(t, ...) expect_values(HERE, t, 0, 1, DOUBLES(__VA_ARGS__))
#define EXPECT_ARRAY(t, count, values) expect_values(HERE, t, 0, 1, count, values)

// Each element may be off by `tolerance` times the larger of 1 and the expected value.
#define EXPECT_NEAR(t, tolerance, ...) expect_values(HERE, t, tolerance, 1, DOUBLES(__VA_ARGS__))
#define EXPECT_ARRAY_NEAR(t, tolerance, count, values) expect_values(HERE, t, tolerance, 1, count, values)

// The values, `copies` times over.
#define EXPECT_TILED(t, copies, ...) expect_values(HERE, t, 0, (size_t)(copies), DOUBLES(__VA_ARGS__))
#define EXPECT_TILED_NEAR(t, tolerance, copies, ...)                                                                   \
    expect_values(HERE, t, tolerance, (size_t)(copies), DOUBLES(__VA_ARGS__))

// The very bytes of an array of a C type.
#define EXPECT_BITS(t, type, ...) expect_bytes(HERE, t, sizeof((type[]){__VA_ARGS__}), (type[]){__VA_ARGS__})
#define EXPECT_BYTES(t, bytes, data) expect_bytes(HERE, t, bytes, data)

// The type and shape, as in "f32[2,3]".
#define EXPECT_IS(t, description) expect_description(HERE, t, description)
#define EXPECT_TYPE(t, type) expect_type(HERE, t, type)

// A status, or an error tensor. `words` must be part of the message.
#define EXPECT_OK(call) expect_status(HERE, call, TE_OK, nullptr)
#define EXPECT_FAILS(call, status, words) expect_status(HERE, call, status, words)
#define EXPECT_ERROR(t, status, words) expect_error(HERE, t, status, words)

#define EXPECT_CONTAINS(whole, part) expect_contains(HERE, whole, part)
#define EXPECT_TEXT(actual, expected) expect_text(HERE, actual, expected)

// Two tensors of one type and shape hold the same bits.
#define EXPECT_SAME(a, b) expect_same(HERE, a, b)

#define EXPECT_TRUE(condition) expect_true(HERE, condition, #condition)
#define EXPECT_EQUAL(actual, expected) expect_equal(HERE, (double)(actual), (double)(expected))
#define EXPECT_AT_MOST(actual, most) expect_between(HERE, (double)(actual), -INFINITY, (double)(most))
#define EXPECT_AT_LEAST(actual, least) expect_between(HERE, (double)(actual), (double)(least), INFINITY)
#define EXPECT_BETWEEN(actual, least, most) expect_between(HERE, (double)(actual), (double)(least), (double)(most))

// Says which case of a loop is running, for the message of a failure in this test.
[[gnu::format(printf, 1, 2)]] void name_case(const char *format, ...);

[[noreturn, gnu::format(printf, 2, 3)]] void fail_at(place where, const char *format, ...);
bool matches(double actual, double expected, double tolerance);
double *values_at(place where, te_tensor *t);
void expect_values(place where, te_tensor *t, double tolerance, size_t copies, size_t count, const double *values);
void expect_bytes(place where, te_tensor *t, size_t bytes, const void *data);
void expect_description(place where, const te_tensor *t, const char *description);
void expect_type(place where, const te_tensor *t, te_dtype type);
void expect_status(place where, te_status actual, te_status expected, const char *words);
void expect_error(place where, const te_tensor *t, te_status expected, const char *words);
void expect_contains(place where, const char *whole, const char *part);
void expect_text(place where, const char *actual, const char *expected);
void expect_same(place where, te_tensor *a, te_tensor *b);
void expect_between(place where, double actual, double least, double most);

static inline void expect_equal(place where, double actual, double expected) {
    expect_between(where, actual, expected, expected);
}

static inline void expect_true(place where, bool holds, const char *condition) {
    if (!holds) fail_at(where, "%s is false", condition);
}

#endif
