#include "runtime/profile.h"

#include "base/clock.h"
#include "base/float_state.h"
#include "base/hash.h"
#include "dump/dump.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

// Past this many lines, a kernel's further sizes share one.
enum { MOST_LINES = 1024, LABEL_BYTES = 200 };

typedef struct {
    uint64_t key;
    int64_t calls;
    double seconds, bytes, flops;
    char label[LABEL_BYTES];
    UT_hash_handle hh;
} line;

struct te_profile {
    line *lines;
    TE_LIST(double) seconds;
    double opened;
    FILE *trace; // in the Trace Event format, whose closing bracket is optional
    char *trace_path;
};

static double now() { return (double)te_now_ns() / (double)TE_NS_PER_SECOND; }

te_profile *te_profile_open() {
    static atomic_int opened;
    const char *setting = secure_getenv("TE_PROFILE");
    te_profile *profile = setting && strcmp(setting, "1") == 0 ? te_calloc(1, sizeof *profile) : nullptr;
    if (!profile) return nullptr;
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    const char *folder = secure_getenv("TE_PROFILE_DIR");
    te_text path = {};
    te_text_print(&path, "%s/tensorexpr-%ld-%d.json", folder && *folder ? folder : ".", (long)getpid(), opened++);
    profile->opened = now();
    profile->trace_path = path.data;
    profile->trace = path.failed ? nullptr : fopen(path.data, "wxe");
    if (profile->trace)
        (void)fputs("[{\"name\": \"process_name\", \"ph\": \"M\", \"pid\": 1, \"args\": {\"name\": \"tensorexpr\"}}",
                    profile->trace);
    return profile;
}

// --- What a launch does ---

static double points(unsigned loops, const int64_t *row) {
    double product = 1;
    TE_EACH_BIT (loop, loops) product *= (double)row[loop];
    return product;
}

// Windows meet an element many times, and move it once.
static double elements_touched(const te_access *access, const int64_t *row) {
    double span = 1;
    TE_EACH_BIT (loop, access->moves) span += (double)llabs(te_stride(access, loop, row)) * (double)(row[loop] - 1);
    return span < points(access->moves, row) ? span : points(access->moves, row);
}

static void count_work(const te_kernel *kernel, const int64_t *row, line *totals) {
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        bool is_gather = instr->kind == TE_INSTR_LOAD && instr->arg[1] != TE_NO_ARG;
        if (te_instr_touches_memory(instr))
            totals->bytes +=
                (double)te_dtype_size(instr->type) *
                (is_gather ? points(instr->varies, row) : elements_touched(&kernel->accesses[instr->slot], row));
        unsigned loops =
            instr->varies | (instr->kind == TE_INSTR_SCORE ? te_bit(instr->op) : kernel->loops[TE_LOOP_REDUCED]);
        if (instr->kind == TE_INSTR_DOT || instr->kind == TE_INSTR_SCORE) totals->flops += 2 * points(loops, row);
        if (instr->kind == TE_INSTR_REDUCE || instr->kind == TE_INSTR_SCAN) totals->flops += points(loops, row);
        if (instr->kind == TE_INSTR_OP) totals->flops += points(instr->varies, row);
    }
}

// The kind, the sizes, the variant, and the costly ops by which a reader will know the kernel.
static void write_label(te_device *device, const te_launch *launch, bool has_sizes, line *entry) {
    const te_kernel *kernel = launch->kernel;
    te_text label = {};
    te_text_print(&label, "%s, ", te_kernel_kind_name(kernel->kind));
    if (has_sizes)
        te_dump_loops(launch, &label);
    else
        te_text_print(&label, "other sizes");
    if (launch->row_count > 1) te_text_print(&label, " and %d more", launch->row_count - 1);
    te_text_print(&label, "; %d accesses", kernel->access_count);
    bool is_named[UINT8_MAX + 1] = {false};
    for (const te_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (instr->kind != TE_INSTR_OP || te_ops[instr->op].cost < 4 || is_named[instr->op]) continue;
        te_text_print(&label, ", %s", te_ops[instr->op].name);
        is_named[instr->op] = true;
    }
    te_text_print(&label, "; ");
    device->ops->name_variant(device, kernel, launch->variant, &label);
    (void)snprintf(entry->label, sizeof entry->label, "%s", te_text_string(&label));
    te_text_free(&label);
}

static line *find_line(te_profile *profile, te_device *device, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    uint64_t key =
        XXH3_64bits_withSeed(kernel->instrs, (size_t)kernel->instr_count * sizeof(te_instr), launch->variant);
    key = XXH3_64bits_withSeed(kernel->accesses, (size_t)kernel->access_count * sizeof(te_access), key);
    uint64_t sized = XXH3_64bits_withSeed(launch->rows, (size_t)kernel->loop_count * sizeof(int64_t), key);
    line *found = nullptr;
    HASH_FIND(hh, profile->lines, &sized, sizeof sized, found);
    bool has_sizes = HASH_COUNT(profile->lines) < MOST_LINES;
    if (!found && !has_sizes) HASH_FIND(hh, profile->lines, &key, sizeof key, found);
    if (found || !(found = te_calloc(1, sizeof *found))) return found;
    found->key = has_sizes ? sized : key;
    write_label(device, launch, has_sizes, found);
    HASH_ADD(hh, profile->lines, key, sizeof key, found);
    if (found->hh.tbl) return found;
    free(found);
    return nullptr;
}

static te_status time_on_host(te_device *device, const te_launch *launches, size_t count, double seconds[]) {
    for (size_t i = 0; i < count; i++) {
        te_launch launch = launches[i];
        launch.waits = true;
        double start = now();
        TE_TRY(device->ops->submit(device, &launch, 1));
        TE_TRY(device->ops->wait(device));
        seconds[i] = now() - start;
    }
    return TE_OK;
}

te_status te_profile_submit(te_profile *profile, te_device *device, const te_launch *launches, size_t count) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    if (!TE_RESERVE(profile->seconds, count)) return TE_ERR_MEMORY;
    double start = now() - profile->opened;
    TE_TRY((device->ops->submit_timed ? device->ops->submit_timed : time_on_host)(device, launches, count,
                                                                                  profile->seconds.items));
    for (size_t i = 0; i < count; i++) {
        if (i > 0) start += profile->seconds.items[i - 1];
        line *entry = find_line(profile, device, &launches[i]);
        if (!entry) continue;
        entry->calls++;
        entry->seconds += profile->seconds.items[i];
        for (int row = 0; row < launches[i].row_count && !launches[i].kernel->is_careful; row++)
            count_work(launches[i].kernel, launches[i].rows + (ptrdiff_t)row * launches[i].kernel->word_count, entry);
        if (profile->trace)
            (void)fprintf(profile->trace,
                          ",\n{\"name\": \"%s\", \"ph\": \"X\", \"pid\": 1, \"tid\": 1, \"ts\": %" PRId64
                          "e-3, \"dur\": %" PRId64 "e-3}",
                          entry->label, (int64_t)(start * 1e9), (int64_t)(profile->seconds.items[i] * 1e9));
    }
    return TE_OK;
}

// --- The table ---

static int by_time(const line *a, const line *b) { return (a->seconds < b->seconds) - (a->seconds > b->seconds); }

static void print_figure(te_text *out, double value, int decimals) {
    te_text figure = {};
    te_text_real(&figure, value, 'f', decimals);
    te_text_print(out, "%10s", te_text_string(&figure));
    te_text_free(&figure);
}

static void print_table(te_profile *profile, te_text *out) {
    HASH_SORT(profile->lines, by_time);
    double total = 0;
    for (const line *entry = profile->lines; entry; entry = entry->hh.next) total += entry->seconds;
    te_text_print(out, "%10s%10s%10s%10s%10s%10s  kernel\n", "calls", "ms", "%", "us/call", "GB/s", "GFLOP/s");
    for (const line *entry = profile->lines; entry; entry = entry->hh.next) {
        te_text_print(out, "%10" PRId64, entry->calls);
        print_figure(out, entry->seconds * 1e3, 3);
        print_figure(out, entry->seconds / total * 100, 1);
        print_figure(out, entry->seconds / (double)entry->calls * 1e6, 1);
        print_figure(out, entry->bytes / entry->seconds * 1e-9, 1);
        print_figure(out, entry->flops / entry->seconds * 1e-9, 1);
        te_text_print(out, "  %s\n", entry->label);
    }
    te_text_print(out, "%10s", "total");
    print_figure(out, total * 1e3, 3);
    te_text_print(out, "\n");
}

void te_profile_close(te_profile *profile) {
    if (!profile) return;
    te_text out = {};
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    print_table(profile, &out);
    bool is_written = profile->trace && fputs("]\n", profile->trace) >= 0;
    is_written &= profile->trace && fclose(profile->trace) == 0;
    if (profile->trace_path)
        te_text_print(&out, "%s %s\n", is_written ? "trace in" : "cannot write", profile->trace_path);
    (void)te_text_write(&out, stderr);
    te_text_free(&out);
    line *lines = profile->lines;
    HASH_CLEAR(hh, profile->lines);
    for (line *next = nullptr; lines; lines = next) {
        next = lines->hh.next;
        free(lines);
    }
    free(profile->seconds.items);
    free(profile->trace_path);
    free(profile);
}
