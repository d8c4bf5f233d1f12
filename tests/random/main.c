// Runs seeded random programs against the oracle on the device that TE_DEVICE names, and shrinks those that fail.
//
//     test_random [--seconds LIMIT] [--print] [--plans] [FIRST [COUNT]]
//
// --seconds starts and shrinks nothing after that time, --print shows each program and runs none, and --plans adds the
// dumps of a shrunk program. The library runs in child processes only, so that a crash or a hang is shrunk like any
// failure.
#include "execute.h"
#include "generate.h"
#include "shrink.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <tensorexpr/tensorexpr.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_COUNT = 24, SECONDS_PER_PROGRAM = 300, SECONDS_PER_SHRINK = 120, MOST_FAILURES = 10 };

// Shared with the children.
typedef struct {
    uint64_t seed, stop;
    time_t deadline;
    bool prints, shows_plans;
    device_abilities device;
    program program;
    outcome outcome;
    int64_t statements, plan_hits, kernels;
} campaign;

typedef void job(campaign *c, te_context *ctx);

static verdict in_child(job *work, campaign *c) {
    c->outcome.verdict = PASSED;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        te_context *ctx = te_open(nullptr);
        if (!ctx) fprintf(stderr, "%s\n", te_last_error()), exit(EXIT_FAILURE);
        work(c, ctx);
        if (c->outcome.verdict != PASSED) _exit(EXIT_SUCCESS);
        te_close(ctx);
        exit(EXIT_SUCCESS);
    }
    int status = -1;
    if (child > 0) waitpid(child, &status, 0);
    if (status == 0) return c->outcome.verdict;
    const char *cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "exit with a failure";
    snprintf(c->outcome.message, sizeof c->outcome.message, "the process ended: %s", cause);
    return c->outcome.verdict = CRASHED;
}

static void probe_device(campaign *c, te_context *ctx) {
    double value = 1;
    printf("%s\n", te_describe(ctx));
    c->device.can_wrap = te_check(te_wrap(ctx, TE_U8, TE_SCALAR, &value)) == TE_OK;
    c->device.has_f64 = te_eval(te_neg(te_from_host(ctx, TE_F64, TE_SCALAR, &value))) != TE_ERR_UNSUPPORTED;
}

static void run_program(campaign *c, te_context *ctx) {
    alarm(SECONDS_PER_PROGRAM);
    execute(&c->program, ctx, &c->outcome);
}

static bool is_over(const campaign *c) { return c->seed >= c->stop || (c->deadline && time(nullptr) >= c->deadline); }

// Stops at the first program that fails.
static void run_seeds(campaign *c, te_context *ctx) {
    for (; !is_over(c); c->seed++) {
        generate(&c->program, c->seed, c->device);
        int64_t hits = te_stat(ctx, TE_STAT_PLAN_HITS);
        int64_t kernels = te_stat(ctx, TE_STAT_KERNELS_COMPILED);
        run_program(c, ctx);
        if (c->outcome.verdict != PASSED) return;
        c->statements += c->program.count - 1;
        c->plan_hits += te_stat(ctx, TE_STAT_PLAN_HITS) - hits;
        c->kernels += te_stat(ctx, TE_STAT_KERNELS_COMPILED) - kernels;
    }
}

typedef struct {
    campaign *campaign;
    verdict wanted;
} hunt;

static bool fails_alike(const program *candidate, void *data) {
    hunt *h = data;
    h->campaign->program = *candidate;
    return in_child(run_program, h->campaign) == h->wanted;
}

static void report_failure(campaign *c, uint64_t first_in_context) {
    static program smallest;
    oracle_tally tally = c->outcome.tally;
    smallest = c->program;
    smallest.count = c->outcome.statement + 1;
    printf("FAILED seed %" PRIu64 ", statement %d: %s\n", c->seed, c->outcome.statement, c->outcome.message);
    hunt h = {c, c->outcome.verdict};
    if (fails_alike(&smallest, &h)) {
        time_t deadline = time(nullptr) + SECONDS_PER_SHRINK;
        shrink(&smallest, fails_alike, &h, c->deadline && c->deadline < deadline ? c->deadline : deadline);
        if (c->shows_plans) setenv("TE_DUMP", "1", true);
        c->program = smallest;
        in_child(run_program, c);
        unsetenv("TE_DUMP");
        program_print(&smallest, stdout);
        printf("    // %s\n", c->outcome.verdict == PASSED ? "it does not fail every time" : c->outcome.message);
    } else {
        printf("    // it passes alone; the context had run the seeds from %" PRIu64 "\n", first_in_context);
    }
    c->outcome.tally = tally;
}

// A comparison with a wide interval says little, so too many of them fail the run.
static bool summarize(const campaign *c, uint64_t programs, int failures) {
    oracle_tally t = c->outcome.tally;
    printf("%" PRIu64 " programs, %d failed; %" PRId64 " statements, %" PRId64 " plan hits, %" PRId64 " kernels\n",
           programs, failures, c->statements, c->plan_hits, c->kernels);
    printf("elements: %" PRId64 " exact, %" PRId64 " bounded, %" PRId64 " not finite, %" PRId64 " loose\n", t.exact,
           t.bounded, t.not_finite, t.loose);
    bool is_sharp = programs < DEFAULT_COUNT || 4 * t.loose < t.exact + t.bounded;
    if (!is_sharp) puts("FAILED: too many comparisons were loose");
    return failures == 0 && is_sharp;
}

static bool run_campaign(campaign *c) {
    uint64_t first = c->seed;
    int failures = 0;
    while (!is_over(c) && failures < MOST_FAILURES) {
        uint64_t first_in_context = c->seed;
        if (in_child(run_seeds, c) == PASSED) break;
        report_failure(c, first_in_context);
        failures++;
        c->seed++;
    }
    return summarize(c, c->seed - first, failures);
}

static void print_programs(campaign *c) {
    for (; c->seed < c->stop; c->seed++) {
        generate(&c->program, c->seed, c->device);
        printf("// seed %" PRIu64 "\n", c->seed);
        program_print(&c->program, stdout);
    }
}

static bool parse_number(const char *text, uint64_t *number) {
    char *end = nullptr;
    if (text) *number = strtoull(text, &end, 10);
    return end != text && *end == '\0';
}

static bool parse_arguments(char **word, campaign *c) {
    uint64_t seconds = 0;
    for (; *word && **word == '-'; word++) {
        if (!strcmp(*word, "--print"))
            c->prints = true;
        else if (!strcmp(*word, "--plans"))
            c->shows_plans = true;
        else if (strcmp(*word, "--seconds") || !parse_number(*++word, &seconds))
            return false;
    }
    uint64_t count = *word ? 1 : DEFAULT_COUNT;
    if (*word && !parse_number(*word++, &c->seed)) return false;
    if (*word && !parse_number(*word++, &count)) return false;
    c->stop = c->seed + count;
    c->deadline = seconds ? time(nullptr) + (time_t)seconds : 0;
    return !*word;
}

int main(int argc, char **argv) {
    campaign *c = mmap(nullptr, sizeof *c, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (c == MAP_FAILED || argc < 1 || !parse_arguments(argv + 1, c)) {
        fputs("usage: test_random [--seconds LIMIT] [--print] [--plans] [FIRST [COUNT]]\n", stderr);
        return EXIT_FAILURE;
    }
    if (in_child(probe_device, c) != PASSED) return EXIT_FAILURE;
    if (c->prints) print_programs(c);
    return c->prints || run_campaign(c) ? EXIT_SUCCESS : EXIT_FAILURE;
}
