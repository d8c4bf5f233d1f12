// Saving a file atomically.
#ifndef TE_IO_OUTPUT_H
#define TE_IO_OUTPUT_H

#include "base/text.h"

// Both formats pad their header so that the data starts at a multiple of this.
enum { TE_DATA_ALIGNMENT = 64 };

// Appends spaces until `more` further bytes would end at such a multiple.
void te_pad_header(te_text *header, size_t more);

// Replaces the file at `path` by `header` and the elements of each tensor in row-major order, or else changes nothing.
// The new file has the permissions of the old, and a symbolic link is written through.
te_status te_save_file(const char *path, const te_text *header, size_t count, te_tensor *const tensors[]);

#endif
