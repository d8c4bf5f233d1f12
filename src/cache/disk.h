// Compiled kernels on disk: one checksummed file each, in a folder that no other user can write. The store is optional,
// so using it never fails: what cannot be read is a miss, and what cannot be written is not kept.
#ifndef TE_CACHE_DISK_H
#define TE_CACHE_DISK_H

#include "base/text.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    int folder;          // a descriptor, or -1
    char *path;          // may be NULL
    const char *problem; // why there is no folder
    bool is_read_only;
    uid_t program_owner;
    int64_t most_bytes;
    int64_t bytes_until_trim;
} te_disk;

typedef struct {
    uint64_t high, low; // name the entry
    uint64_t compiler;  // that the entry must come from, or 0 if any will do
} te_disk_key;

// Opens TE_CACHE_DIR, else "tensorexpr" under the XDG cache folder. It makes the folder unless `only_reads`.
void te_disk_open(te_disk *disk, bool only_reads);
void te_disk_close(te_disk *disk);
void te_disk_describe(const te_disk *disk, te_text *out);

// Where there is no `compiler`, or what it made could not be kept, the work of any compiler will do.
te_disk_key te_disk_key_of(const te_disk *disk, const te_text *toolchain, const te_text *compiler,
                           const te_text *source);

// These two may run on several threads at once.
bool te_disk_read(const te_disk *disk, te_disk_key key, te_text *binary);
void te_disk_write(const te_disk *disk, te_disk_key key, const te_text *binary);

// Notes that `bytes` were written, and now and then removes the entries that were used longest ago.
void te_disk_trim(te_disk *disk, size_t bytes);

// These two can fail. Files in the folder that are no entries are neither counted nor removed.
te_status te_disk_measure(const te_disk *disk, int64_t *entry_count, int64_t *bytes);
te_status te_disk_clear(const te_disk *disk);

#endif
