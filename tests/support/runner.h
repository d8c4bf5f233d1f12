// Declaring tests, and the context that they run in.
//
// The tests of a program share one process and one context, because opening Vulkan is slow. CK_RUN_CASE=<name> runs one
// test, and CK_FORK=yes gives each its own process.
#ifndef TESTS_SUPPORT_RUNNER_H
#define TESTS_SUPPORT_RUNNER_H

#include <check.h>
#include <tensorexpr/tensorexpr.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// On the device that TE_DEVICE names. Each test runs in a scope of its own.
extern te_context *ctx;

// TEST(name) { ... } defines and registers a test. TEST_EACH runs it for `_i` from 0 up to `count`, and TEST_TABLE for
// each index of an array. A TEST_CHILD runs only when run_child names it, and the last two only on their device.
#define TEST(name) TEST_DEFINE(name, 1, true)
#define TEST_EACH(name, count) TEST_DEFINE(name, count, true)
#define TEST_TABLE(name, table) TEST_DEFINE(name, COUNT(table), true)
#define TEST_CHILD(name) TEST_DEFINE(name, 1, is_chosen(#name))
#define TEST_ON_CPU(name) TEST_DEFINE(name, 1, on_cpu())
#define TEST_ON_GPU(name) TEST_DEFINE(name, 1, !on_cpu())
#define TEST_DEFINE(name, count, applies)                                                                              \
    static void name(int _i);                                                                                          \
    static void run_##name(int i) { run_test(name, i); }                                                               \
    [[gnu::constructor]] static void register_##name() {                                                               \
        static const TTest test = {#name, run_##name, __FILE__, __LINE__};                                             \
        if (applies) register_test(&test, (int)(count));                                                               \
    }                                                                                                                  \
    static void name([[maybe_unused]] int _i)

void register_test(const TTest *test, int count);
void run_test(void (*body)(int), int index);
bool is_chosen(const char *name);
int run_tests(const char *suite_name);

// Replaces `ctx` by a new context, whose statistics start at zero.
void reopen();

bool on_cpu();

// Calls `action(argument)` when the test ends, last first.
void defer(void (*action)(void *), void *argument);

// Zeroed memory, and formatted text, that last until the test ends.
void *scratch(size_t bytes);
[[gnu::format(printf, 1, 2)]] char *text(const char *format, ...);

#endif
