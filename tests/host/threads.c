// Contexts on separate threads, and in forked children. Only the first thread of the parent makes assertions.
#include "support/test.h"

#include <dirent.h>
#include <pthread.h>
#include <unistd.h>

enum { THREADS = 8, MOST_THREADS = 4096, SIZE = 100000 };

typedef struct {
    pthread_t thread;
    int number, right;
    bool has_own_error;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    te_context *own = te_open(nullptr);
    char words[32];
    snprintf(words, sizeof words, "axis %d ", 100 + w->number);
    for (int turn = 0; own && turn < 200; turn++) {
        te_scope_begin(own);
        te_tensor *x = te_full(own, TE_F32, TE_SHAPE(SIZE), w->number);
        w->right += te_item(te_sum(te_add(te_mul(x, 2), 1), TE_ALL)) == SIZE * (2 * w->number + 1);
        if (turn == 0) te_neg(nullptr), te_flip(x, 100 + w->number);
        te_scope_end(own);
    }
    w->has_own_error = strstr(te_last_error(), words);
    te_close(own);
    return nullptr;
}

TEST(contexts_on_separate_threads_share_neither_scratch_nor_errors) {
    use_empty_cache();
    worker workers[THREADS] = {};
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        EXPECT_EQUAL(pthread_create(&workers[i].thread, nullptr, work, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, nullptr);
    for (int i = 0; i < THREADS; i++) {
        EXPECT_EQUAL(workers[i].right, 200);
        EXPECT_TRUE(workers[i].has_own_error);
    }
}

static void *double_it(void *x) { return te_assign(x, te_mul(x, 2)) == TE_OK ? x : nullptr; }

TEST(a_context_passes_from_thread_to_thread) {
    te_tensor *x = filled(TE_SHAPE(1 << 20), 1);
    for (int turn = 0; turn < 3; turn++) {
        pthread_t thread;
        void *result = nullptr;
        EXPECT_EQUAL(pthread_create(&thread, nullptr, double_it, x), 0);
        pthread_join(thread, &result);
        EXPECT_TRUE(result);
    }
    EXPECT_TILED(x, 1 << 20, 8);
}

static te_tensor *large_sum(te_context *context) {
    te_set(context, TE_OPT_THREADS, 3);
    return te_sum(te_mul(te_full(context, TE_F32, TE_SHAPE(1 << 22), 1), 2), TE_ALL);
}

static bool behaves_as_a_child(te_tensor *stored_before) {
    te_context *fresh = te_open(nullptr), *cpu = te_open("cpu");
    if (te_item(large_sum(cpu)) != 8388608) return false;
    if (on_cpu())
        return te_item(large_sum(ctx)) == 8388608 && te_item(te_neg(te_max(large_sum(fresh), TE_ALL))) == -8388608;
    float value;
    bool is_refused = !fresh && te_eval(large_sum(ctx)) == TE_ERR_DEVICE && te_sync(ctx) == TE_ERR_DEVICE &&
                      te_read(stored_before, &value, sizeof value) == TE_ERR_DEVICE;
    te_close(ctx);
    return is_refused;
}

TEST(a_forked_child_computes_on_the_cpu_and_is_refused_vulkan) {
    te_tensor *sum = large_sum(ctx);
    EXPECT(sum, 8388608);
    fflush(nullptr);
    pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(behaves_as_a_child(sum) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    finish_child(child);
    EXPECT(large_sum(ctx), 8388608);
}

// Returns how many of the process's threads are not among the `known`, and adds them.
static int note_new_threads(long known[MOST_THREADS], int *count) {
    int before = *count;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; tasks && (entry = readdir(tasks)) && *count < MOST_THREADS;) {
        int at = 0;
        known[*count] = strtol(entry->d_name, nullptr, 10);
        while (known[at] != known[*count]) at++;
        *count += at == *count;
    }
    if (tasks) closedir(tasks);
    return *count - before;
}

TEST_ON_CPU(work_of_changing_size_starts_no_new_threads) {
    reopen();
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, THREADS));
    long known[MOST_THREADS];
    int count = 0;
    for (int round = 0; round < 2; round++) {
        for (int64_t size = 1 << 14; size <= 1 << 22; size *= 2)
            EXPECT(te_sum(filled(TE_SHAPE(size), 1), TE_ALL), (double)size);
        EXPECT_EQUAL(note_new_threads(known, &count) > 0, round == 0);
    }
}

static int count_threads() {
    long known[MOST_THREADS];
    int count = 0;
    return note_new_threads(known, &count);
}

// Softmaxes of long lines take several steps, and the pauses let the helpers fall asleep. Returns NULL on a wrong
// result.
static void *work_with_pauses(void *x) {
    bool is_right = true;
    for (int turn = 0; turn < 60; turn++) {
        te_scope_begin(ctx);
        int64_t size = INT64_C(1) << (14 + turn % 7);
        is_right &= te_item(te_sum(te_softmax(te_slice(x, 0, 0, size), 0), TE_ALL)) == 1;
        te_scope_end(ctx);
        if (turn % 10 == 9) usleep(5000);
    }
    return is_right ? x : nullptr;
}

static const char *const wait_policies[] = {"", "passive", "ACTIVE"};

TEST_TABLE(helpers_wait_by_any_policy_and_end_with_their_thread, wait_policies) {
    if (!on_cpu()) return;
    te_tensor *x = filled(TE_SHAPE(1 << 20), 1);
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 1));
    EXPECT_TRUE(work_with_pauses(x));
    setenv("OMP_WAIT_POLICY", wait_policies[_i], 1);
    int before = count_threads();
    for (int threads = 2; threads <= 5; threads += 3) {
        pthread_t thread;
        void *result = nullptr;
        EXPECT_OK(te_set(ctx, TE_OPT_THREADS, threads));
        EXPECT_EQUAL(pthread_create(&thread, nullptr, work_with_pauses, x), 0);
        pthread_join(thread, &result);
        EXPECT_TRUE(result);
    }
    setenv("OMP_WAIT_POLICY", "passive", 1);
    for (int tries = 0; tries < 1000 && count_threads() > before; tries++) usleep(10000);
    ck_assert_int_le(count_threads(), before);
}

static void *run_until_cancelled(void *plan) {
    while (te_run(plan) == TE_OK) pthread_testcancel();
    return nullptr;
}

TEST_ON_CPU(a_cancelled_thread_ends_between_launches) {
    te_tensor *x = filled(TE_SHAPE(1 << 20), 1);
    EXPECT_OK(te_set(ctx, TE_OPT_THREADS, 4));
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(te_assign(x, te_div(x, te_mean(x, TE_ALL))));
    te_plan *plan = te_compile(ctx);
    for (int turn = 0; turn < 30; turn++) {
        pthread_t thread;
        void *result = nullptr;
        EXPECT_EQUAL(pthread_create(&thread, nullptr, run_until_cancelled, plan), 0);
        usleep(2000);
        EXPECT_EQUAL(pthread_cancel(thread), 0);
        pthread_join(thread, &result);
        EXPECT_TRUE(result == PTHREAD_CANCELED);
    }
    te_plan_free(plan);
    EXPECT_TILED(x, 1 << 20, 1);
}
