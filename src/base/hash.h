// xxHash, and uthash set up to use it and to survive a failed allocation.
#ifndef TE_BASE_HASH_H
#define TE_BASE_HASH_H

#include "base/alloc.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_FUNCTION(key, bytes, hash) ((hash) = (unsigned)XXH3_64bits(key, bytes))
#define HASH_NONFATAL_OOM 1 // an item that could not be added has a NULL hh.tbl
#ifndef uthash_malloc
#define uthash_malloc(bytes) te_malloc(bytes)
#endif
#include <uthash.h>

#endif
