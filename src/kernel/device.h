// The back-end interface. A back end embeds te_device as its first member.
//
// A function that fails has set the last error, without the name of a public function. Work runs in the order in which
// it was submitted, uploads and downloads included.
#ifndef TE_KERNEL_DEVICE_H
#define TE_KERNEL_DEVICE_H

#include "base/text.h"
#include "kernel/band.h"

enum { TE_MEMORY_ALIGNMENT = 64, TE_MOST_COMPILED_TOGETHER = 12 };

typedef struct te_device te_device;
typedef struct te_code te_code;           // a loaded variant of a kernel
typedef struct te_recording te_recording; // launches that can be submitted again
typedef struct te_download te_download;   // a copy to the host, under way

typedef struct {
    uint64_t address; // as kernels see it; on the CPU, the pointer
    size_t bytes;     // as asked for
    void *block;      // the back end's own
} te_memory;

// Which of a kernel's forms suits a launch. Its bits are the back end's own.
typedef uint64_t te_variant;

// One kernel over one or more rows of arguments, which are independent of each other. Only maps and reductions of one
// pass have more than one.
typedef struct {
    const te_kernel *kernel;
    const int64_t *rows;
    int row_count;
    bool waits; // it may touch what the launches since the last one that waited have touched; true for the first
    const te_banding *bandings; // for each row, or NULL if it is in no convoy
    te_variant variant;
    te_code *code;
} te_launch;

// The launches that run together, of which this is the first.
static inline int te_convoy_length(const te_launch *first) {
    return first->bandings ? first->bandings->convoy.launch_count : 1;
}

typedef struct {
    const te_kernel *kernel;
    te_variant variant;
} te_kernel_variant;

// What the planner may know of a device.
typedef struct {
    bool is_host;   // addresses are pointers, and work has ended when `submit` returns
    unsigned types; // a bit for each te_dtype that kernels may use
    // A reduction of several passes gives each line to one worker. It is planned only if lines have at most
    // `longest_row` points (`longest_column` if lines lie side by side in memory), or there are `enough_lines`.
    int64_t longest_row, longest_column, enough_lines;
    // The most points along the columns, or an inner loop, of a fold; 0 if the device has no folds.
    int64_t widest_fold;
    // Attention of fewer queries for each head of keys runs faster as plain kernels, if the keys are many.
    int64_t fewest_fold_rows;
    unsigned matrix_types; // a bit for each te_dtype whose products may run on tensor cores or the like
    bool stores_padding;   // it reads overlapping windows faster from that than under masks
    te_band_sizes bands;
} te_device_traits;

typedef struct {
    void (*close)(te_device *device);
    void (*describe)(te_device *device, te_text *out);
    te_status (*set_threads)(te_device *device, int64_t count);

    // Pooled memory of at least one byte, aligned to TE_MEMORY_ALIGNMENT and holding anything. It may be released while
    // submitted work still uses it. `trim` gives idle memory back to the system.
    te_status (*allocate)(te_device *device, size_t bytes, te_memory *out);
    void (*release)(te_device *device, const te_memory *memory);
    void (*trim)(te_device *device);

    // Each moves the whole of `memory`, and has finished with `data` on return.
    te_status (*upload)(te_device *device, const te_memory *memory, const void *data);
    te_status (*download)(te_device *device, const te_memory *memory, void *data);

    // A download that does not stall the device; NULL on the host. `finish_download` waits, copies unless `data` is
    // NULL, and frees the download.
    te_status (*start_download)(te_device *device, const te_memory *memory, te_download **out);
    bool (*download_is_done)(te_device *device, te_download *download);
    te_status (*finish_download)(te_device *device, te_download *download, void *data);

    // Picks one of a few variants from the launch's kernel and rows. Results must not depend on the thread count or on
    // where memory lies. `name_variant` says in a few words what was picked, and says so if it is a slower fallback.
    te_variant (*choose_variant)(te_device *device, const te_launch *launch);
    void (*name_variant)(te_device *device, const te_kernel *kernel, te_variant variant, te_text *out);

    // Source to binary to code. The binary is cached on disk under the source and `toolchain`, which names all else
    // that it depends on. These three run on several threads at once. Code may be unloaded while work still uses it.
    void (*emit)(te_device *device, const te_kernel *kernel, te_variant variant, te_text *source);
    te_status (*compile)(te_device *device, const char *source, te_text *binary);
    te_status (*load)(te_device *device, const te_kernel *kernel, te_variant variant, const te_text *binary,
                      te_code **out);
    void (*unload)(te_device *device, te_code *code);
    void (*toolchain)(te_device *device, te_text *out);

    // For a device that compiles several kernels sooner together than apart; else NULL. They must be of one family,
    // which is not 0. Each gets a binary that stands for the one that `compile` would make of its source.
    int (*family)(te_device *device, const te_kernel *kernel);
    te_status (*compile_together)(te_device *device, const te_kernel_variant members[], int count, te_text binaries[]);

    // Names the compiler on this machine, or prints nothing if there is none; NULL if it is part of the library. It is
    // no part of `toolchain`, so that a cache can serve a machine that lacks it.
    void (*compiler)(te_device *device, te_text *out);

    // Runs all of the launches or, on failure, none: it takes any scratch memory before the first. But a user's
    // function that fails has been preceded by the launches before it.
    te_status (*submit)(te_device *device, const te_launch *launches, size_t count);

    // As `submit`, but it runs one launch or convoy at a time, waits, and gives the time that the device took for each.
    // If it is NULL the host times `submit`.
    te_status (*submit_timed)(te_device *device, const te_launch *launches, size_t count, double seconds[]);

    // `submit` in two halves, for a device that gains by it; else NULL. The launches' code and memory outlive the
    // recording, which may be replayed, or forgotten, while an earlier replay is running.
    te_status (*record)(te_device *device, const te_launch *launches, size_t count, te_recording **out);
    te_status (*replay)(te_device *device, te_recording *recording);
    void (*forget)(te_device *device, te_recording *recording);

    // Waits for all work. `take_fault` tells whether finished work has raised the index fault, and clears it.
    te_status (*wait)(te_device *device);
    bool (*take_fault)(te_device *device);
} te_device_ops;

struct te_device {
    const te_device_ops *ops;
    te_device_traits traits;
};

#endif
