#include "support/runner.h"

#include "support/expect.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

typedef struct deferred {
    void (*action)(void *);
    void *argument;
    struct deferred *next;
} deferred;

te_context *ctx;
static deferred *deferred_actions;
static bool context_is_clean; // the last test passed, and left the shared context in place
static bool was_reopened;

static struct {
    const TTest *test;
    int count;
} tests[1024];
static size_t test_count;

bool is_chosen(const char *name) {
    const char *chosen = getenv("CK_RUN_CASE");
    return chosen && strcmp(chosen, name) == 0;
}

void register_test(const TTest *test, int count) {
    if (test_count == COUNT(tests)) abort();
    tests[test_count].test = test;
    tests[test_count++].count = count;
}

void defer(void (*action)(void *), void *argument) {
    deferred *entry = malloc(sizeof *entry);
    if (!entry) abort();
    *entry = (deferred){action, argument, deferred_actions};
    deferred_actions = entry;
}

static void run_deferred() {
    while (deferred_actions) {
        deferred *entry = deferred_actions;
        deferred_actions = entry->next;
        entry->action(entry->argument);
        free(entry);
    }
}

void *scratch(size_t bytes) {
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory) abort();
    defer(free, memory);
    return memory;
}

char *text(const char *format, ...) {
    char *result;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&result, format, arguments) < 0) abort();
    va_end(arguments);
    defer(free, result);
    return result;
}

bool on_cpu() {
    const char *device = getenv("TE_DEVICE");
    return !device || !*device || strcmp(device, "cpu") == 0;
}

static void close_context() {
    if (ctx) te_close(ctx);
    ctx = nullptr;
}

static void open_context() {
    ctx = te_open(nullptr);
    ck_assert_msg(ctx, "%s", te_last_error());
}

void reopen() {
    was_reopened = true;
    close_context();
    open_context();
    EXPECT_OK(te_scope_begin(ctx));
}

// A failure skips end_test, and may have left scopes and records open.
static void begin_test() {
    if (!context_is_clean) {
        close_context();
        run_deferred();
        open_context();
    }
    context_is_clean = was_reopened = false;
    name_case("%s", "");
    EXPECT_OK(te_set(ctx, TE_OPT_FUSION, 1));
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 0));
    EXPECT_OK(te_scope_begin(ctx));
}

static void end_test() {
    EXPECT_OK(te_scope_end(ctx));
    EXPECT_OK(te_sync(ctx));
    if (was_reopened) close_context();
    run_deferred();
    context_is_clean = !was_reopened;
}

void run_test(void (*body)(int), int index) {
    begin_test();
    body(index);
    end_test();
}

int run_tests(const char *suite_name) {
    Suite *suite = suite_create(suite_name);
    for (size_t i = 0; i < test_count; i++) {
        TCase *test_case = tcase_create(tests[i].test->name);
        tcase_set_timeout(test_case, 1800);
        tcase_add_loop_test(test_case, tests[i].test, 0, tests[i].count);
        suite_add_tcase(suite, test_case);
    }
    SRunner *runner = srunner_create(suite);
    if (!getenv("CK_FORK")) srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    close_context();
    run_deferred();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
