// te-bench: checks each workload's result, then times it fused and eager against the hardware's ceilings.
#include "ours.h"
#include "report.h"
#include "timing.h"

#include <getopt.h>
#include <math.h>
#include <omp.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: te-bench [OPTION]... [PATTERN]\n"
    "Runs the problems whose names, such as softmax/4096x4096, match the extended regular expression PATTERN.\n"
    "  --device NAME   cpu, vulkan or vulkan:<index or part of a name>; default TE_DEVICE, else cpu\n"
    "  --sizes LIST    any of cache,memory,server,gpu; default cache,memory on the CPU and gpu otherwise\n"
    "  --headline      only the headline workloads\n"
    "  --threads N     CPU threads\n"
    "  --seconds S     time spent on each figure; default 0.2\n"
    "  --no-eager      leave eager mode out\n"
    "  --json FILE     also write the results there\n"
    "  --check         check results and time nothing\n"
    "  --list          print the problems' names\n"
    "  --describe      print the problems as JSON, for compare.py\n"
    "  --serve         answer compare.py on standard input\n";

// A GPU that has been idle, as it is while kernels compile, takes this long to raise its clocks.
static const double GPU_WARM_UP = 1;

enum { TURNS = 5 };

typedef enum { TIME, CHECK, LIST, DESCRIBE, SERVE, HELP } action;

typedef struct {
    action action;
    const char *device, *json;
    unsigned classes;
    bool headline, no_eager, on_gpu;
    int threads;
    double seconds;
    regex_t pattern;
    bench_ceilings ceilings; // as first measured
} options;

static unsigned parse_classes(const char *list) {
    return (strstr(list, "cache") ? BENCH_CACHE : 0U) | (strstr(list, "memory") ? BENCH_MEMORY : 0U) |
           (strstr(list, "gpu") ? BENCH_GPU : 0U) | (strstr(list, "server") ? BENCH_SERVER : 0U);
}

static bool parse_option(int code, options *o) {
    char *end = nullptr;
    switch (code) {
    case 'd': o->device = optarg; return true;
    case 'j': o->json = optarg; return true;
    case 'H': o->headline = true; return true;
    case 'e': o->no_eager = true; return true;
    case 'z': o->classes = parse_classes(optarg); return o->classes != 0;
    case 't': o->threads = (int)strtol(optarg, &end, 10); return !*end && o->threads > 0;
    case 's': o->seconds = strtod(optarg, &end); return !*end && o->seconds > 0;
    case CHECK:
    case LIST:
    case DESCRIBE:
    case SERVE:
    case HELP: o->action = (action)code; return true;
    default: return false;
    }
}

static bool parse_options(int argc, char **argv, options *o) {
    static const struct option known[] = {{"device", 1, 0, 'd'},
                                          {"sizes", 1, 0, 'z'},
                                          {"headline", 0, 0, 'H'},
                                          {"threads", 1, 0, 't'},
                                          {"seconds", 1, 0, 's'},
                                          {"no-eager", 0, 0, 'e'},
                                          {"json", 1, 0, 'j'},
                                          {"check", 0, 0, CHECK},
                                          {"list", 0, 0, LIST},
                                          {"describe", 0, 0, DESCRIBE},
                                          {"serve", 0, 0, SERVE},
                                          {"help", 0, 0, HELP},
                                          {}};
    *o = (options){.device = getenv("TE_DEVICE"), .seconds = 0.2};
    for (int code; (code = getopt_long(argc, argv, "", known, nullptr)) != -1;)
        if (!parse_option(code, o)) return false;
    o->on_gpu = o->device && *o->device && strcmp(o->device, "cpu") != 0;
    if (!o->classes) o->classes = o->on_gpu ? BENCH_GPU : BENCH_CACHE | BENCH_MEMORY;
    return argc - optind <= 1 && regcomp(&o->pattern, optind < argc ? argv[optind] : ".", REG_EXTENDED) == 0;
}

// Returns the next chosen problem from `*position` on, or NULL.
static bench_problem *next_problem(const options *o, int *position) {
    static bench_problem p;
    while (bench_problem_at((*position)++, &p))
        if (p.classes & o->classes && (p.workload->headline || !o->headline) &&
            regexec(&o->pattern, p.name, 0, nullptr, 0) == 0)
            return &p;
    return nullptr;
}

// On a shared machine, memory may be twice as fast in one second as in the next. So a problem and the stream that
// bounds it take turns. Each turn compares the problem's median with the stream's best.
static const char *time_beside_stream(const options *o, const bench_subject *ours, const bench_problem *p,
                                      bench_result *result) {
    double times[TURNS], shares[TURNS];
    bench_ceilings now = o->ceilings;
    for (int turn = 0; turn < TURNS; turn++) {
        bench_measure_cpu_ceiling(&now, result->bound, o->seconds / TURNS);
        bench_timing timing = bench_time(ours->run, BENCH_CPU_WARM_UP, o->seconds / TURNS);
        if (timing.failure) return timing.failure;
        times[turn] = timing.median;
        shares[turn] = bench_least_time(&now, p, &(bench_bound){}) / timing.median;
    }
    result->fused = bench_median(times, TURNS);
    result->share = bench_median(shares, TURNS);
    return nullptr;
}

static const char *time_mode(const options *o, const bench_subject *ours, const bench_problem *p, bool fused,
                             bench_result *result) {
    double least = bench_least_time(&o->ceilings, p, &result->bound);
    if (fused && !o->on_gpu && result->bound != BENCH_UNBOUND && result->bound != BENCH_FMA)
        return time_beside_stream(o, ours, p, result);
    bench_timing timing = bench_time(ours->run, o->on_gpu ? GPU_WARM_UP : 0, o->seconds);
    *(fused ? &result->fused : &result->eager) = timing.median;
    if (fused) result->share = least / timing.median;
    return timing.failure;
}

static const char *measure_mode(const options *o, te_context *ctx, const bench_problem *p, bool fused,
                                bench_result *result) {
    const bench_subject *ours = bench_ours(ctx);
    te_set(ctx, TE_OPT_FUSION, fused);
    const char *failure = ours->load(p);
    if (!failure && o->action == TIME) {
        int64_t launches = te_stat(ctx, TE_STAT_LAUNCHES);
        failure = ours->run(1);
        if (fused) result->launches = te_stat(ctx, TE_STAT_LAUNCHES) - launches;
    }
    if (!failure && o->action == TIME) failure = time_mode(o, ours, p, fused, result);
    if (failure) snprintf(result->failure, sizeof result->failure, "%s: %s", fused ? "fused" : "eager", failure);
    ours->unload();
    return failure;
}

// False if the problem failed. One that the device cannot run has a message in `result` but has not failed.
static bool measure(const options *o, te_context *ctx, bench_problem *p, bench_result *result) {
    *result = (bench_result){.fused = NAN, .eager = NAN, .share = NAN};
    bench_choose_samples(p);
    const char *failure = measure_mode(o, ctx, p, true, result);
    if (!failure && !o->no_eager) failure = measure_mode(o, ctx, p, false, result);
    return !failure || failure == bench_unsupported;
}

static bool check_all(const options *o, te_context *ctx) {
    bool passed = true;
    bench_problem *p = nullptr;
    for (int position = 0; (p = next_problem(o, &position));) {
        bench_result result;
        passed &= measure(o, ctx, p, &result);
        printf("%-36s %s\n", p->name, result.failure[0] ? result.failure : "ok");
        fflush(stdout);
    }
    return passed;
}

static bool time_all(options *o, te_context *ctx) {
    bench_report report = {};
    const char *failure = nullptr;
    if (o->on_gpu)
        failure = bench_gpu_ceilings(ctx, GPU_WARM_UP, o->seconds, &report.ceilings);
    else
        report.ceilings = bench_cpu_ceilings(o->seconds / 2);
    if (failure) {
        fprintf(stderr, "te-bench: cannot measure the copy ceiling: %s\n", failure);
        return false;
    }
    o->ceilings = report.ceilings;
    if (o->json && !(report.json = fopen(o->json, "w"))) {
        perror(o->json);
        return false;
    }

    bool passed = true;
    bench_report_begin(&report, te_describe(ctx));
    bench_problem *p = nullptr;
    for (int position = 0; (p = next_problem(o, &position));) {
        bench_result result;
        passed &= measure(o, ctx, p, &result);
        bench_report_row(&report, p, &result);
    }
    bench_report_end(&report);
    if (report.json && fclose(report.json) != 0) {
        perror(o->json);
        return false;
    }
    return passed;
}

static bool list_all(const options *o) {
    bench_problem *p = nullptr;
    for (int position = 0; (p = next_problem(o, &position));) {
        if (o->action == LIST) {
            puts(p->name);
        } else {
            bench_choose_samples(p);
            bench_print_problem(p);
        }
    }
    return true;
}

static bool act(options *o) {
    if (o->action == HELP) return fputs(usage, stdout) >= 0;
    if (!next_problem(o, &(int){0})) {
        fputs("te-bench: no problem matches; see --list and --sizes\n", stderr);
        return false;
    }
    if (o->action == LIST || o->action == DESCRIBE) return list_all(o);

    te_context *ctx = te_open(o->device);
    bool passed = ctx && (!o->threads || te_set(ctx, TE_OPT_THREADS, o->threads) == TE_OK);
    if (!passed)
        fprintf(stderr, "te-bench: %s\n", te_last_error());
    else if (o->action == SERVE)
        bench_serve(bench_ours(ctx), te_describe(ctx));
    else
        passed = o->action == CHECK ? check_all(o, ctx) : time_all(o, ctx);
    if (ctx) te_close(ctx);
    return passed;
}

int main(int argc, char **argv) {
    options o;
    if (!parse_options(argc, argv, &o)) {
        fputs(usage, stderr);
        return 2;
    }
    if (o.threads) omp_set_num_threads(o.threads);
    bool passed = act(&o);
    regfree(&o.pattern);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
