#include "subject.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char bench_unsupported[] = "not supported";

double bench_now() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static const char *load(const bench_subject *subject, const char *name) {
    static bench_problem problem;
    subject->unload();
    for (int position = 0; bench_problem_at(position, &problem); position++) {
        if (strcmp(problem.name, name) != 0) continue;
        bench_choose_samples(&problem);
        return subject->load(&problem);
    }
    return "no such problem";
}

static void answer(const bench_subject *subject, const char *request) {
    const char *failure = "unknown request";
    double start = bench_now();
    if (strncmp(request, "load ", 5) == 0) failure = load(subject, request + 5);
    if (strncmp(request, "run ", 4) == 0) failure = subject->run(strtoll(request + 4, nullptr, 10));
    if (!failure)
        printf("ok %.9f\n", bench_now() - start);
    else if (failure == bench_unsupported)
        puts("skip");
    else
        printf("fail %.*s\n", (int)strcspn(failure, "\n"), failure);
}

static void answer_peak(const bench_subject *subject) {
    if (subject->peak_bytes)
        printf("ok %" PRId64 "\n", subject->peak_bytes());
    else
        puts("skip");
}

void bench_serve(const bench_subject *subject, const char *description) {
    printf("%.*s\n", (int)strcspn(description, "\n"), description);
    char request[256];
    while (fflush(stdout) == 0 && fgets(request, sizeof request, stdin)) {
        request[strcspn(request, "\n")] = '\0';
        if (strcmp(request, "peak") == 0)
            answer_peak(subject);
        else
            answer(subject, request);
    }
    subject->unload();
}
