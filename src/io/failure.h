// Reporting failures of the functions in this folder.
#ifndef TE_IO_FAILURE_H
#define TE_IO_FAILURE_H

#include "base/error.h"

#include <errno.h>
#include <string.h>

// TE_ERR_IO, as "cannot <action>: <what errno says>".
#define te_fail_errno(action) te_fail(TE_ERR_IO, "cannot %s: %s", action, strerror(errno))

// If `status` is a failure, puts the public function and the path, unless NULL, before the message. Returns `status`.
te_status te_blame_file(const char *name, const char *path, te_status status);

// An error tensor for the last failure, blamed likewise.
te_tensor *te_failed_load(const char *name, const char *path, te_context *ctx);

#endif
