#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static thread_local char last_message[TE_MESSAGE_BYTES];
static thread_local te_status last_status;
static thread_local uint64_t error_count;
static thread_local char open_failure[256];

void te_error_set(te_status status, const char *format, ...) {
    char message[TE_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_message, message, strlen(message) + 1);
    last_status = status;
    error_count++;
}

te_status te_last_status() { return last_status; }

void te_note_open(te_status status) {
    int length = status == TE_OK ? 0 : (int)sizeof open_failure - 1;
    (void)snprintf(open_failure, sizeof open_failure, "%.*s", length, last_message);
}

te_status te_fail_no_context() {
    return te_fail(TE_ERR_ARGUMENT, "the context is NULL%s%s", *open_failure ? ", after " : "", open_failure);
}

const char *te_last_error() { return last_message; }

te_status te_blame(const char *name, te_status status) {
    if (status != TE_OK) te_error_set(status, "%s: %s", name, last_message);
    return status;
}

uint64_t te_error_mark() { return error_count; }

te_status te_explain(uint64_t mark, te_status status, const char *message) {
    return status != TE_OK && error_count == mark ? te_fail(status, "%s", message) : status;
}
