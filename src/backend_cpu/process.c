#include "backend_cpu/process.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 50, EXIT_POLL_NANOSECONDS = 50000 };

// The child gets a process group of its own, so that a timeout ends its children too, and none of the host's signal
// settings. Returns an errno value.
static int spawn(char *const arguments[], char *const environment[], int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    if (!(error = posix_spawnattr_init(&attributes))) {
        sigset_t signals;
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(&attributes, &signals);
        sigfillset(&signals);
        posix_spawnattr_setsigdefault(&attributes, &signals);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
        error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        if (!error) error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
        if (!error) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
        if (!error) error = posix_spawn(child, arguments[0], &actions, &attributes, arguments, environment);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

// Reads what arrives within the time. Returns how many bytes, 0 if none came, or -1 once the pipe has closed.
static ssize_t collect(int input, int milliseconds, te_text *printed) {
    if (poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, milliseconds) <= 0) return 0;
    char bytes[1024];
    ssize_t count = read(input, bytes, sizeof bytes);
    if (count > 0 && printed->length < TE_MESSAGE_BYTES) te_text_append(printed, bytes, (size_t)count);
    return count > 0 ? count : count < 0 && errno == EINTR ? 0 : -1;
}

// The pipe's closing is only a hint: a child that the host forks meanwhile holds it open.
static te_process_outcome await(pid_t child, int input, int seconds, te_text *printed) {
    for (int64_t deadline = te_now_ns() + seconds * TE_NS_PER_SECOND; te_now_ns() <= deadline;) {
        ssize_t count = collect(input, POLL_MILLISECONDS, printed);
        if (count > 0) continue;
        int status = 0;
        if (waitpid(child, &status, WNOHANG) != 0) {
            (void)collect(input, 0, printed);
            return status == 0 ? TE_PROCESS_ENDED : TE_PROCESS_FAILED;
        }
        if (count < 0) nanosleep(&(struct timespec){.tv_nsec = EXIT_POLL_NANOSECONDS}, nullptr);
    }
    kill(-child, SIGKILL);
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    return TE_PROCESS_TIMED_OUT;
}

te_process_outcome te_process_run(char *const arguments[], char *const environment[], int seconds, te_text *printed) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return TE_PROCESS_NOT_STARTED;
    pid_t child = 0;
    int error = spawn(arguments, environment, ends[1], &child);
    close(ends[1]);
    te_process_outcome outcome = error ? TE_PROCESS_NOT_STARTED : await(child, ends[0], seconds, printed);
    close(ends[0]);
    errno = error;
    return outcome;
}
