// The calling thread's last failure.
#ifndef TE_BASE_ERROR_H
#define TE_BASE_ERROR_H

#include <tensorexpr/context.h>

#define TE_PRINTF(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]

// Returns from the enclosing function if `call` fails.
#define TE_TRY(call)                                                                                                   \
    do {                                                                                                               \
        te_status try_status = (call);                                                                                 \
        if (try_status != TE_OK) return try_status;                                                                    \
    } while (0)

// Longer messages are cut. There is room for the first lines of a compiler's report.
enum { TE_MESSAGE_BYTES = 2048 };

TE_PRINTF(2) void te_error_set(te_status status, const char *format, ...);

// Sets the message that te_last_error gives, which may itself be an argument, and yields `status`.
#define te_fail(status, ...) (te_error_set(status, __VA_ARGS__), (te_status)(status))
#define te_fail_memory() te_fail(TE_ERR_MEMORY, "out of host memory")

te_status te_last_status();

// A program that does not check te_open passes its NULL on, and should still learn the cause. te_note_open keeps the
// outcome of the thread's latest te_open, and te_fail_no_context quotes it if it was a failure.
void te_note_open(te_status status);
te_status te_fail_no_context();

// If `status` is a failure, puts the public function `name` before the message. Returns `status`.
te_status te_blame(const char *name, te_status status);

// A user's callback may fail without a message. Take a mark before calling it; te_explain then gives such a failure
// `message`. Returns `status`.
uint64_t te_error_mark();
te_status te_explain(uint64_t mark, te_status status, const char *message);

#endif
