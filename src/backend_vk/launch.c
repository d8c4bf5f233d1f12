// A *wave* is a launch that waits, with those after it that do not. Its launches take their steps together, so that
// they share the barriers between steps. Waves take turns with one block of scratch memory.
#include "backend_vk/launch.h"

#include "backend_vk/pipeline.h"
#include "backend_vk/transfer.h"

#include <string.h>

enum { SCRATCH_GRAIN = 256, FEWEST_GROUPS_PER_AXIS = 65535 };
enum { SLIGHT_POINTS = 1 << 16, LAUNCHES_PER_SUBMISSION = 32 };
enum { SOFTWARE_ITERATIONS = 65535 }; // after which lavapipe silently leaves a shader's loops

// A launch, ready to be dispatched.
typedef struct {
    const te_launch *launch;
    int step_count;
    uint32_t groups[TE_VK_MAX_STEPS];
    bool goes_backwards;
    size_t first_word; // of its rows among the tables
} prepared;

// Launches with the memory that they need.
typedef struct {
    prepared *launches;
    size_t count;
    te_vk_block *scratch, *tables;
    uint64_t tables_address;
    bool can_fault;
} batch;

struct te_recording {
    te_vk_retiree retiree;
    VkCommandBuffer commands;
    te_vk_block *scratch, *tables;
};

// The layout that shader.c declares.
typedef struct {
    int32_t group_count; // negative if they go backwards
    uint32_t step;
    int64_t words[TE_VK_MAX_PUSH_BYTES / 8 - 1]; // the arguments, or a table's address and its number of rows
} push_constants;

static size_t row_words(const te_kernel *kernel) { return TE_VK_ROW_HEADER + (size_t)te_vk_argument_count(kernel); }
static int scratch_word(const te_kernel *kernel) { return kernel->word_count + te_vk_setting_count(kernel); }

static te_status add_groups(const te_vk_gpu *gpu, const te_vk_schedule *schedule, prepared *out) {
    int64_t across = gpu->adapter.properties.limits.maxComputeWorkGroupCount[0];
    int64_t most = te_min64(INT32_MAX, across * FEWEST_GROUPS_PER_AXIS);
    if (te_vk_is_software(&gpu->adapter) && schedule->iterations >= SOFTWARE_ITERATIONS)
        return te_fail(TE_ERR_LIMIT, "a %s kernel has longer loops than a software device runs",
                       te_kernel_kind_name(out->launch->kernel->kind));
    for (int step = 0; step < schedule->step_count; step++) {
        if (schedule->groups[step] > most - out->groups[step])
            return te_fail(TE_ERR_LIMIT, "a %s kernel needs more than %lld workgroups",
                           te_kernel_kind_name(out->launch->kernel->kind), (long long)most);
        out->groups[step] += (uint32_t)schedule->groups[step];
    }
    if (schedule->step_count > out->step_count) out->step_count = schedule->step_count;
    return TE_OK;
}

// A 32-bit extent d shares its word with 2^(31 + s) / d + 1, where 2^s is the least power of two that is at least d.
// Multiplying by that and shifting divides every index exactly, in a tenth of the time.
static void add_reciprocals(const te_kernel *kernel, int64_t *words) {
    for (int loop = 0; loop < kernel->loop_count; loop++) {
        uint64_t extent = (uint64_t)words[loop];
        uint64_t reciprocal = ((uint64_t)te_power_of_two(words[loop]) << 31) / extent + 1;
        words[loop] = (int64_t)(reciprocal << 32 | extent);
    }
}

// Appends the launch's rows to the tables. For now they hold offsets into scratch memory, counted in `scratch_bytes`.
static te_status prepare_launch(te_vk_gpu *gpu, const te_launch *launch, int64_t *scratch_bytes, prepared *out) {
    const te_kernel *kernel = launch->kernel;
    const te_vk_skeleton *skeleton = te_vk_skeleton_of(kernel);
    te_vk_form form = {&gpu->adapter.limits, kernel, launch->variant};
    size_t width = row_words(kernel);
    bool can_fault = te_vk_can_fault(kernel);
    *out = (prepared){launch, .first_word = gpu->tables.count};
    if (!TE_RESERVE(gpu->tables, gpu->tables.count + width * (size_t)launch->row_count)) return TE_ERR_MEMORY;
    for (int row = 0; row < launch->row_count; row++, gpu->tables.count += width) {
        te_vk_schedule schedule = {};
        skeleton->schedule(&form, te_vk_row(launch, row), &schedule);
        int64_t *header = gpu->tables.items + gpu->tables.count, *words = header + TE_VK_ROW_HEADER;
        for (int step = 0; step < TE_VK_ROW_HEADER; step++) header[step] = out->groups[step];
        TE_TRY(add_groups(gpu, &schedule, out));
        memcpy(words, te_vk_row(launch, row), (size_t)kernel->word_count * sizeof *words);
        if (!(launch->variant & TE_VK_WIDE)) add_reciprocals(kernel, words);
        memcpy(words + kernel->word_count, schedule.settings, (size_t)te_vk_setting_count(kernel) * sizeof *words);
        if (skeleton->takes_scratch) words[scratch_word(kernel)] = *scratch_bytes;
        if (can_fault) header[width - 1] = (int64_t)gpu->fault_flag->address;
        *scratch_bytes += te_round_up(schedule.scratch_bytes, SCRATCH_GRAIN);
    }
    return TE_OK;
}

static void point_to_scratch(te_vk_gpu *gpu, const prepared *it, uint64_t address) {
    const te_kernel *kernel = it->launch->kernel;
    if (!te_vk_skeleton_of(kernel)->takes_scratch) return;
    int64_t *word = gpu->tables.items + it->first_word + TE_VK_ROW_HEADER + scratch_word(kernel);
    size_t width = row_words(kernel);
    for (size_t row = 0; row < (size_t)it->launch->row_count; row++) word[row * width] += (int64_t)address;
}

// Waves that stream go through memory by turns forwards and backwards. Each then begins with what the last one has left
// in the cache.
static void choose_directions(te_vk_gpu *gpu, prepared *launches, size_t count) {
    bool backwards = false;
    for (prepared *it = launches; it < launches + count; it++) {
        if (it == launches || it->launch->waits) backwards = gpu->went_forwards;
        it->goes_backwards = backwards && te_vk_skeleton_of(it->launch->kernel)->streams;
        gpu->went_forwards = !it->goes_backwards;
    }
}

// On failure too, `out` must be released.
static te_status prepare(te_vk_gpu *gpu, const te_launch *launches, size_t count, batch *out) {
    *out = (batch){.count = count};
    TE_TRY(te_vk_check(gpu));
    te_vk_collect(gpu);
    if (!(out->launches = te_malloc((count + 1) * sizeof *out->launches))) return TE_ERR_MEMORY;
    gpu->tables.count = 0;
    int64_t wave_bytes = 0, scratch_bytes = 0;
    size_t table_words = 0;
    for (size_t i = 0; i < count; i++) {
        if (launches[i].waits) wave_bytes = 0;
        TE_TRY(prepare_launch(gpu, &launches[i], &wave_bytes, &out->launches[i]));
        scratch_bytes = te_max64(scratch_bytes, wave_bytes);
        if (launches[i].variant & TE_VK_TABLE) table_words = gpu->tables.count;
        out->can_fault = out->can_fault || te_vk_can_fault(launches[i].kernel);
    }
    choose_directions(gpu, out->launches, count);
    if (scratch_bytes > 0) {
        TE_TRY(te_vk_take_block(gpu, (size_t)scratch_bytes, &out->scratch));
        for (size_t i = 0; i < count; i++) point_to_scratch(gpu, &out->launches[i], out->scratch->address);
    }
    if (table_words == 0) return TE_OK;
    TE_TRY(te_vk_take_block(gpu, table_words * sizeof(int64_t), &out->tables));
    out->tables_address = out->tables->address;
    return te_vk_write_block(gpu, out->tables, gpu->tables.items, table_words * sizeof(int64_t));
}

static void release_batch(batch *self) {
    te_vk_give_block(self->scratch);
    te_vk_give_block(self->tables);
    free(self->launches);
}

static void dispatch(const te_vk_gpu *gpu, VkCommandBuffer commands, const batch *self, const prepared *it, int step) {
    const te_launch *launch = it->launch;
    int32_t groups = (int32_t)it->groups[step];
    push_constants push = {.group_count = it->goes_backwards ? -groups : groups, .step = (uint32_t)step};
    size_t words = 2;
    if (launch->variant & TE_VK_TABLE) {
        push.words[0] = (int64_t)(self->tables_address + it->first_word * sizeof(int64_t));
        push.words[1] = launch->row_count;
    } else {
        words = (size_t)te_vk_argument_count(launch->kernel);
        memcpy(push.words, gpu->tables.items + it->first_word + TE_VK_ROW_HEADER, words * sizeof(int64_t));
    }
    gpu->vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, launch->code->pipeline);
    gpu->vk.CmdPushConstants(commands, gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                             (uint32_t)(offsetof(push_constants, words) + words * sizeof(int64_t)), &push);
    int64_t down = te_divide_up(groups, gpu->adapter.properties.limits.maxComputeWorkGroupCount[0]);
    gpu->vk.CmdDispatch(commands, (uint32_t)te_divide_up(groups, down), (uint32_t)down, 1);
}

// `commands` ends in a barrier.
static void record_batch(const te_vk_gpu *gpu, VkCommandBuffer commands, const batch *self) {
    for (size_t first = 0, end = 0; first < self->count; first = end) {
        int step_count = 0;
        for (; end < self->count && (end == first || !self->launches[end].launch->waits); end++)
            if (self->launches[end].step_count > step_count) step_count = self->launches[end].step_count;
        for (int step = 0; step < step_count; step++) {
            if (first > 0 || step > 0) te_vk_barrier(gpu, commands);
            for (size_t i = first; i < end; i++)
                if (step < self->launches[i].step_count) dispatch(gpu, commands, self, &self->launches[i], step);
        }
    }
    if (self->can_fault) te_vk_host_barrier(gpu, commands);
}

// Whether the launches take less time than a submission does. An operator's own kernel may take any time.
static bool are_slight(const te_launch *launches, size_t count) {
    int64_t points = 0;
    for (const te_launch *launch = launches; launch < launches + count; launch++) {
        if (launch->kernel->kind == TE_KERNEL_OPAQUE) return false;
        unsigned loops = te_all_loops(launch->kernel) & ~launch->kernel->loops[TE_LOOP_INNER];
        for (int row = 0; row < launch->row_count; row++) {
            points += te_min64(te_points(loops, te_vk_row(launch, row)), SLIGHT_POINTS);
            if (points >= SLIGHT_POINTS) return false;
        }
    }
    return true;
}

te_status te_vk_submit(te_device *device, const te_launch *launches, size_t count) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_gpu *gpu = te_vk_gpu_of(device);
    batch self;
    VkCommandBuffer commands;
    te_status status = prepare(gpu, launches, count, &self);
    if (status == TE_OK) status = te_vk_commands(gpu, &commands);
    if (status == TE_OK) {
        record_batch(gpu, commands, &self);
        gpu->queue.open_launches += count;
        if (gpu->queue.open_launches >= LAUNCHES_PER_SUBMISSION || !are_slight(launches, count))
            status = te_vk_flush(gpu, nullptr);
    }
    release_batch(&self);
    return status;
}

// Runs the launches one by one, with a timestamp before the first and after each.
static te_status run_stamped(te_vk_gpu *gpu, const batch *self, VkQueryPool stamps) {
    VkCommandBuffer commands;
    TE_TRY(te_vk_commands(gpu, &commands));
    gpu->vk.CmdResetQueryPool(commands, stamps, 0, (uint32_t)self->count + 1);
    for (size_t i = 0; i <= self->count; i++) {
        gpu->vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stamps, (uint32_t)i);
        for (int step = 0; i < self->count && step < self->launches[i].step_count; step++) {
            dispatch(gpu, commands, self, &self->launches[i], step);
            te_vk_barrier(gpu, commands);
        }
    }
    te_vk_host_barrier(gpu, commands);
    return te_vk_finish(gpu);
}

// The launches have run by now, so a time that cannot be had is 0.
static double time_of(const te_vk_gpu *gpu, VkQueryPool stamps, size_t launch) {
    uint64_t ticks[2];
    if (gpu->vk.GetQueryPoolResults(gpu->device, stamps, (uint32_t)launch, 2, sizeof ticks, ticks, sizeof *ticks,
                                    VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT) != VK_SUCCESS)
        return 0;
    uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - gpu->adapter.timestamp_bits));
    return 1e-9 * (double)elapsed * gpu->adapter.properties.limits.timestampPeriod;
}

te_status te_vk_submit_timed(te_device *device, const te_launch *launches, size_t count, double seconds[]) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_gpu *gpu = te_vk_gpu_of(device);
    TE_TRY(te_vk_check(gpu));
    VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = (uint32_t)count + 1};
    VkQueryPool stamps;
    TE_TRY(te_vk_status(gpu->vk.CreateQueryPool(gpu->device, &info, nullptr, &stamps), "making timestamps"));
    batch self;
    te_status status = prepare(gpu, launches, count, &self);
    if (status == TE_OK) status = run_stamped(gpu, &self, stamps);
    for (size_t i = 0; status == TE_OK && i < count; i++) seconds[i] = time_of(gpu, stamps, i);
    release_batch(&self);
    gpu->vk.DestroyQueryPool(gpu->device, stamps, nullptr);
    return status;
}

static te_status record_for_replay(const te_vk_gpu *gpu, const batch *self, VkCommandBuffer *out) {
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = gpu->queue.pool,
                                        .commandBufferCount = 1};
    TE_TRY(te_vk_status(gpu->vk.AllocateCommandBuffers(gpu->device, &info, out), "recording commands"));
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT};
    VkResult result = gpu->vk.BeginCommandBuffer(*out, &begin);
    if (result == VK_SUCCESS) {
        te_vk_barrier(gpu, *out);
        record_batch(gpu, *out, self);
        result = gpu->vk.EndCommandBuffer(*out);
    }
    if (result != VK_SUCCESS) gpu->vk.FreeCommandBuffers(gpu->device, gpu->queue.pool, 1, out);
    return te_vk_status(result, "recording commands");
}

te_status te_vk_record(te_device *device, const te_launch *launches, size_t count, te_recording **out) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_gpu *gpu = te_vk_gpu_of(device);
    te_recording *recording = te_malloc(sizeof *recording);
    if (!recording) return TE_ERR_MEMORY;
    batch self;
    te_status status = prepare(gpu, launches, count, &self);
    if (status == TE_OK) status = record_for_replay(gpu, &self, &recording->commands);
    if (status != TE_OK) {
        release_batch(&self);
        free(recording);
        return status;
    }
    recording->scratch = self.scratch;
    recording->tables = self.tables;
    free(self.launches);
    *out = recording;
    return TE_OK;
}

te_status te_vk_replay(te_device *device, te_recording *recording) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    return te_vk_flush(te_vk_gpu_of(device), recording->commands);
}

static void destroy_recording(te_vk_gpu *gpu, te_vk_retiree *recording) {
    if (!te_vk_is_forked())
        gpu->vk.FreeCommandBuffers(gpu->device, gpu->queue.pool, 1, &((te_recording *)recording)->commands);
    free(recording);
}

void te_vk_forget(te_device *device, te_recording *recording) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_give_block(recording->scratch);
    te_vk_give_block(recording->tables);
    te_vk_retire(te_vk_gpu_of(device), &recording->retiree, destroy_recording);
}
