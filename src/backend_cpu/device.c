// The device interface, over the parts of the back end.
#include "backend_cpu/cpu.h"

#include "backend_cpu/bundle.h"
#include "backend_cpu/compiler.h"
#include "backend_cpu/custom.h"
#include "backend_cpu/emit.h"
#include "backend_cpu/joined.h"
#include "backend_cpu/piles.h"
#include "backend_cpu/pool.h"
#include "backend_cpu/realign.h"
#include "backend_cpu/stagger.h"
#include "backend_cpu/team.h"
#include "backend_cpu/unroll.h"
#include "backend_cpu/zoning.h"
#include "base/clock.h"
#include "base/float_state.h"

#include <dlfcn.h>
#include <string.h>

enum { FEWEST_POINTS_FOR_A_VARIANT = 1 << 14 }; // of a kernel with one loop

typedef struct {
    te_device device;
    te_machine machine;
    te_team team;
    te_cpu_pool pool;
    te_compiler compiler;
} cpu_device;

static cpu_device *cpu_of(te_device *device) { return (cpu_device *)device; }

static void trim(te_device *device) {
    te_cpu_pool_trim(&cpu_of(device)->pool, 0);
    te_team_trim(&cpu_of(device)->team);
}

static void close_device(te_device *device) {
    trim(device);
    free(device);
}

static const char *name_of_units(te_matrix_units units) {
    if (units.amx) return " with AMX";
    return units.bf16_dots ? " with VNNI and BF16" : units.byte_dots ? " with VNNI" : "";
}

static void describe(te_device *device, te_text *out) {
    const cpu_device *cpu = cpu_of(device);
    int threads = te_team_size(&cpu->team);
    te_text_print(out, "cpu, %s%s, %d thread%s, compiler %s", cpu->machine.isa->name, name_of_units(cpu->machine.units),
                  threads, threads == 1 ? "" : "s", *cpu->compiler.path ? cpu->compiler.path : "not found");
}

static te_status set_threads(te_device *device, int64_t count) {
    if (count < 0 || count > TE_MAX_THREADS)
        return te_fail(TE_ERR_ARGUMENT, "the thread count is %lld, but must be from 1 to %d, or 0 for the default",
                       (long long)count, TE_MAX_THREADS);
    cpu_of(device)->team.threads = count ? (int)count : te_default_threads();
    return TE_OK;
}

static te_status allocate(te_device *device, size_t bytes, te_memory *out) {
    return te_cpu_pool_take(&cpu_of(device)->pool, bytes, out);
}

static void release(te_device *device, const te_memory *memory) { te_cpu_pool_give(&cpu_of(device)->pool, memory); }

static te_status upload(te_device *, const te_memory *memory, const void *data) {
    memmove((void *)(uintptr_t)memory->address, data, memory->bytes);
    return TE_OK;
}

static te_status download(te_device *, const te_memory *memory, void *data) {
    memmove(data, (const void *)(uintptr_t)memory->address, memory->bytes);
    return TE_OK;
}

// Some code has a stride or a short extent built in, so all rows must have chosen it.
static te_variant agree_on_rows(const te_machine *machine, const te_launch *launch, te_variant variant) {
    const te_kernel *kernel = launch->kernel;
    te_variant built_in = TE_VARIANT_SKIPPING | TE_VARIANT_SKIPPING << 1 | TE_VARIANT_SHORT_ROWS;
    if (variant & TE_VARIANT_TUPLES) built_in |= TE_VARIANT_TUPLES | te_bits_below(TE_LOOP_BITS) << 2 * TE_LOOP_BITS;
    for (int64_t r = 0; r < launch->row_count && launch->row_count > 1 && variant & built_in; r++)
        if (te_skeleton_of(kernel, 0)->choose(machine, kernel, launch->rows + r * kernel->word_count) != variant)
            variant &= ~built_in;
    return variant;
}

// The largest row decides.
static te_variant skeleton_variant(const te_machine *machine, const te_launch *launch) {
    const te_kernel *kernel = launch->kernel;
    const int64_t *largest = launch->rows;
    for (int r = 1; r < launch->row_count; r++) {
        const int64_t *row = launch->rows + (int64_t)r * kernel->word_count;
        if (te_points(te_all_loops(kernel), row) > te_points(te_all_loops(kernel), largest)) largest = row;
    }
    return agree_on_rows(machine, launch, te_skeleton_of(kernel, 0)->choose(machine, kernel, largest));
}

static te_variant choose_variant(te_device *device, const te_launch *launch) {
    if (launch->kernel->loop_count == 1 && launch->rows[0] < FEWEST_POINTS_FOR_A_VARIANT) return 0;
    te_float_state saved = te_float_state_enter();
    te_variant variant = te_choose_joining(launch);
    if (!variant) variant = te_choose_unrolling(&cpu_of(device)->machine, launch);
    if (!variant) variant = skeleton_variant(&cpu_of(device)->machine, launch);
    variant |= te_choose_zones(&cpu_of(device)->machine, launch, variant);
    variant = te_choose_staggering(launch, variant);
    variant = te_choose_piling(launch, variant);
    variant |= te_choose_realigning(&cpu_of(device)->machine, launch, variant);
    te_float_state_leave(saved);
    return variant;
}

static void name_variant(te_device *, const te_kernel *kernel, te_variant variant, te_text *out) {
    if (kernel->kind == TE_KERNEL_OPAQUE)
        te_text_print(out, "the operator's own function");
    else
        te_skeleton_of(kernel, variant)->name(kernel, variant, out);
    te_name_zones(variant, out);
    if (variant & TE_VARIANT_REALIGNED) te_text_print(out, ", realigned");
}

static void emit(te_device *device, const te_kernel *kernel, te_variant variant, te_text *source) {
    if (kernel->kind == TE_KERNEL_OPAQUE) return;
    const te_machine *machine = &cpu_of(device)->machine;
    te_code *code = te_code_build(machine, kernel, variant);
    if (code)
        te_emit_code(source, machine->isa, te_kernel_of(code, kernel), code);
    else
        source->failed = true;
    te_code_free(code);
}

// A binary is a shared object, and then a byte with the kernel's number in it.
static void end_binary(te_text *binary, int member) { te_text_append(binary, &(char){(char)member}, 1); }

static int member_of(const te_text *binary) { return binary->data[binary->length - 1]; }

static te_status compile(te_device *device, const char *source, te_text *binary) {
    TE_TRY(te_compiler_run(&cpu_of(device)->compiler, source, binary));
    end_binary(binary, 0);
    return TE_OK;
}

static int family(te_device *device, const te_kernel *kernel) {
    return te_bundle_family(&cpu_of(device)->machine, kernel);
}

static te_status compile_together(te_device *device, const te_kernel_variant members[], int count, te_text binaries[]) {
    te_text source = {}, object = {};
    te_emit_bundle(&source, &cpu_of(device)->machine, members, count);
    te_status status = te_text_status(&source);
    if (status == TE_OK) status = te_compiler_run(&cpu_of(device)->compiler, source.data, &object);
    for (int i = 0; i < count && status == TE_OK; i++) {
        te_text_append(&binaries[i], object.data, object.length);
        end_binary(&binaries[i], i + 1);
    }
    te_text_free(&source);
    te_text_free(&object);
    return status;
}

static void unload(te_device *, te_code *code) {
    if (code->library) dlclose(code->library);
    te_code_free(code);
}

static te_status find_sweeps(te_code *code, int member) {
    for (size_t s = 0; s < code->sweeps.count; s++) {
        if (!te_has_function(&code->sweeps.items[s])) continue;
        te_phrase name = te_sweep_name(member, s);
        code->sweeps.items[s].function = (te_sweep_function *)dlsym(code->library, name.text);
        if (!code->sweeps.items[s].function) return te_fail(TE_ERR_COMPILE, "a compiled kernel lacks %s", name.text);
    }
    return TE_OK;
}

static te_status load(te_device *device, const te_kernel *kernel, te_variant variant, const te_text *binary,
                      te_code **out) {
    te_code *code = te_code_build(&cpu_of(device)->machine, kernel, variant);
    if (!code) return TE_ERR_MEMORY;
    te_status status = te_load_shared_object(binary, &code->library);
    if (status == TE_OK) status = find_sweeps(code, member_of(binary));
    if (status == TE_OK)
        *out = code;
    else
        unload(device, code);
    return status;
}

static void toolchain(te_device *device, te_text *out) { te_compiler_name_target(&cpu_of(device)->compiler, out); }

static void compiler(te_device *device, te_text *out) { te_compiler_identify(&cpu_of(device)->compiler, out); }

static te_status submit(te_device *device, const te_launch *launches, size_t count) {
    size_t first = 0;
    for (size_t i = 0; i < count; i++) {
        if (launches[i].kernel->kind != TE_KERNEL_OPAQUE) continue;
        if (i > first) TE_TRY(te_team_run(&cpu_of(device)->team, launches + first, i - first));
        TE_TRY(te_call_opaque(&launches[i]));
        first = i + 1;
    }
    return first < count ? te_team_run(&cpu_of(device)->team, launches + first, count - first) : TE_OK;
}

// The launches of a convoy share its time as their bands did.
static te_status time_convoy(te_device *device, const te_launch *first, double seconds[]) {
    _Atomic int64_t times[TE_LONGEST_CONVOY] = {};
    int count = te_convoy_length(first);
    cpu_of(device)->team.band_times = times;
    int64_t start = te_now_ns();
    te_status status = submit(device, first, (size_t)count);
    double all = (double)(te_now_ns() - start) / (double)TE_NS_PER_SECOND, sum = 0;
    cpu_of(device)->team.band_times = nullptr;
    for (int i = 0; i < count; i++) sum += (double)times[i] + 1;
    for (int i = 0; i < count; i++) seconds[i] = all * ((double)times[i] + 1) / sum;
    return status;
}

static te_status submit_timed(te_device *device, const te_launch *launches, size_t count, double seconds[]) {
    for (size_t i = 0; i < count; i += (size_t)te_convoy_length(&launches[i]))
        TE_TRY(time_convoy(device, &launches[i], &seconds[i]));
    return TE_OK;
}

static te_status wait_for_work(te_device *) { return TE_OK; }

static bool take_fault(te_device *device) {
    bool is_raised = cpu_of(device)->team.fault;
    cpu_of(device)->team.fault = 0;
    return is_raised;
}

static const te_device_ops ops = {.close = close_device,
                                  .describe = describe,
                                  .set_threads = set_threads,
                                  .allocate = allocate,
                                  .release = release,
                                  .trim = trim,
                                  .upload = upload,
                                  .download = download,
                                  .choose_variant = choose_variant,
                                  .name_variant = name_variant,
                                  .emit = emit,
                                  .compile = compile,
                                  .load = load,
                                  .unload = unload,
                                  .toolchain = toolchain,
                                  .family = family,
                                  .compile_together = compile_together,
                                  .compiler = compiler,
                                  .submit = submit,
                                  .submit_timed = submit_timed,
                                  .wait = wait_for_work,
                                  .take_fault = take_fault};

te_status te_cpu_open(te_device **out) {
    te_machine machine;
    TE_TRY(te_machine_detect(&machine));
    cpu_device *cpu = te_calloc(1, sizeof *cpu);
    if (!cpu) return TE_ERR_MEMORY;
    cpu->device = (te_device){&ops,
                              {.is_host = true,
                               .types = te_bits_below(TE_DTYPE_COUNT),
                               .matrix_types = machine.units.amx || machine.units.bf16_dots ? te_bit(TE_BF16) : 0,
                               .longest_row = 1 << 18,
                               .longest_column = 1 << 11,
                               .enough_lines = 1 << 12,
                               .widest_fold = 256,
                               .fewest_fold_rows = 25,
                               .stores_padding = true,
                               .bands = machine.bands}};
    cpu->machine = machine;
    te_team_start(&cpu->team, &cpu->machine);
    te_compiler_find(&cpu->compiler, machine.isa);
    const char *poison = getenv("TE_POISON");
    cpu->pool.poisons = poison && *poison && strcmp(poison, "0") != 0;
    cpu->pool.idle_limit = (size_t)machine.memory_bytes / 4;
    *out = &cpu->device;
    return TE_OK;
}
