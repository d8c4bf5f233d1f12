// A large copy is streamed in pieces by several threads, since one core cannot fill staging memory as fast as the bus
// empties it. Each thread has two slots, and works on one while the device works on the other.
#include "backend_vk/transfer.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

enum { PIECE = 2 << 20, LARGEST_UNSTREAMED = 2 * PIECE, PIECES_PER_WORKER = 2, MOST_WORKERS = 8 };

struct te_download {
    te_vk_block *staging;
    size_t bytes;
    uint64_t ticket;
};

enum { LARGEST_INLINE = 65536 }; // that vkCmdUpdateBuffer takes, in whole words

typedef struct {
    const te_vk_block *block, *staging;
    size_t block_offset, staging_offset, bytes;
    bool upwards;
} staged_copy;

static te_status record_copy(te_vk_gpu *gpu, const staged_copy *copy) {
    VkCommandBuffer commands;
    TE_TRY(te_vk_commands(gpu, &commands));
    uint64_t in_block = copy->block->offset + copy->block_offset;
    uint64_t in_staging = copy->staging->offset + copy->staging_offset;
    if (copy->upwards) {
        VkBufferCopy region = {in_staging, in_block, copy->bytes};
        gpu->vk.CmdCopyBuffer(commands, copy->staging->buffer, copy->block->buffer, 1, &region);
    } else {
        VkBufferCopy region = {in_block, in_staging, copy->bytes};
        gpu->vk.CmdCopyBuffer(commands, copy->block->buffer, copy->staging->buffer, 1, &region);
        te_vk_host_barrier(gpu, commands);
    }
    return TE_OK;
}

typedef struct {
    te_vk_gpu *gpu;
    staged_copy whole;
    char *data;
    pthread_mutex_t lock; // of the queue and all below
    size_t taken;         // bytes that workers have taken on
    int workers;          // that have taken their slots
    te_status status;
    te_text message; // of the first failure, which may have been on any thread
} stream;

typedef struct {
    staged_copy copy;
    uint64_t ticket;
} slot;

static void note_failure(stream *self, te_status status) {
    if (status == TE_OK || self->status != TE_OK) return;
    self->status = status;
    te_text_print(&self->message, "%s", te_last_error());
}

// Leaves the slot with no bytes when none are left.
static void take_piece(stream *self, slot *own) {
    pthread_mutex_lock(&self->lock);
    size_t left = self->status == TE_OK ? self->whole.bytes - self->taken : 0;
    own->copy.block_offset = self->taken;
    own->copy.bytes = left < PIECE ? left : PIECE;
    self->taken += own->copy.bytes;
    pthread_mutex_unlock(&self->lock);
}

static void submit_piece(stream *self, slot *own) {
    if (own->copy.bytes == 0) return;
    pthread_mutex_lock(&self->lock);
    te_status status = record_copy(self->gpu, &own->copy);
    note_failure(self, status == TE_OK ? te_vk_flush(self->gpu, nullptr) : status);
    own->ticket = self->gpu->queue.submitted;
    pthread_mutex_unlock(&self->lock);
}

static void await_piece(stream *self, const slot *own) {
    VkResult result = te_vk_await(self->gpu, own->ticket);
    if (result == VK_SUCCESS) return;
    pthread_mutex_lock(&self->lock);
    note_failure(self, te_vk_note(self->gpu, result, "copying"));
    pthread_mutex_unlock(&self->lock);
}

static void stream_up(stream *self, slot slots[2]) {
    for (int turn = 0;; turn ^= 1) {
        staged_copy *copy = &slots[turn].copy;
        take_piece(self, &slots[turn]);
        if (copy->bytes == 0) return;
        await_piece(self, &slots[turn]);
        memcpy(copy->staging->mapped + copy->staging_offset, self->data + copy->block_offset, copy->bytes);
        submit_piece(self, &slots[turn]);
    }
}

static void stream_down(stream *self, slot slots[2]) {
    take_piece(self, &slots[0]);
    submit_piece(self, &slots[0]);
    for (int turn = 0; slots[turn].copy.bytes > 0; turn ^= 1) {
        const staged_copy *copy = &slots[turn].copy;
        take_piece(self, &slots[turn ^ 1]);
        submit_piece(self, &slots[turn ^ 1]);
        await_piece(self, &slots[turn]);
        memcpy(self->data + copy->block_offset, copy->staging->mapped + copy->staging_offset, copy->bytes);
    }
}

static void *work(void *argument) {
    stream *self = argument;
    slot slots[2] = {{.copy = self->whole}, {.copy = self->whole}};
    pthread_mutex_lock(&self->lock);
    slots[0].copy.staging_offset = (size_t)self->workers++ * 2 * PIECE;
    pthread_mutex_unlock(&self->lock);
    slots[1].copy.staging_offset = slots[0].copy.staging_offset + PIECE;
    (self->whole.upwards ? stream_up : stream_down)(self, slots);
    return nullptr;
}

static int count_workers(size_t bytes) {
    cpu_set_t allowed;
    int64_t processors = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    int64_t useful = te_min64((int64_t)(bytes / PIECE / PIECES_PER_WORKER), MOST_WORKERS);
    return (int)te_max64(1, te_min64(processors, useful));
}

// Threads that cannot be started leave their share to the others.
static te_status stream_copy(te_vk_gpu *gpu, const te_vk_block *block, void *data, size_t bytes, bool upwards) {
    int workers = count_workers(bytes), started = 0;
    te_vk_block *staging;
    TE_TRY(te_vk_take_host_block(gpu, (size_t)workers * 2 * PIECE, &staging));
    stream self = {gpu, {block, staging, .bytes = bytes, .upwards = upwards}, data, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t threads[MOST_WORKERS];
    while (started < workers - 1 && pthread_create(&threads[started], nullptr, work, &self) == 0) started++;
    work(&self);
    for (int i = 0; i < started; i++) pthread_join(threads[i], nullptr);
    pthread_mutex_destroy(&self.lock);
    te_vk_retire_block(gpu, staging);
    if (self.status != TE_OK) te_error_set(self.status, "%s", te_text_string(&self.message));
    te_text_free(&self.message);
    return self.status;
}

// The bytes travel among the commands.
static te_status write_inline(te_vk_gpu *gpu, const te_vk_block *block, const void *data, size_t bytes) {
    VkCommandBuffer commands;
    TE_TRY(te_vk_commands(gpu, &commands));
    gpu->vk.CmdUpdateBuffer(commands, block->buffer, block->offset, bytes, data);
    gpu->queue.open_bytes += bytes;
    return gpu->queue.open_bytes >= PIECE ? te_vk_flush(gpu, nullptr) : TE_OK;
}

te_status te_vk_write_block(te_vk_gpu *gpu, const te_vk_block *block, const void *data, size_t bytes) {
    if (bytes == 0) return te_vk_check(gpu);
    if (bytes <= LARGEST_INLINE && bytes % 4 == 0) return write_inline(gpu, block, data, bytes);
    if (bytes > LARGEST_UNSTREAMED) return stream_copy(gpu, block, (void *)data, bytes, true);
    te_vk_block *staging;
    TE_TRY(te_vk_take_host_block(gpu, bytes, &staging));
    memcpy(staging->mapped, data, bytes);
    te_status status = record_copy(gpu, &(staged_copy){block, staging, .bytes = bytes, .upwards = true});
    te_vk_retire_block(gpu, staging);
    TE_TRY(status);
    gpu->queue.open_bytes += staging->bytes;
    return gpu->queue.open_bytes >= PIECE ? te_vk_flush(gpu, nullptr) : TE_OK;
}

te_status te_vk_upload(te_device *device, const te_memory *memory, const void *data) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    return te_vk_write_block(te_vk_gpu_of(device), memory->block, data, memory->bytes);
}

static te_status begin_download(te_vk_gpu *gpu, const te_memory *memory, te_download *out) {
    TE_TRY(te_vk_take_host_block(gpu, memory->bytes, &out->staging));
    te_status status = TE_OK;
    if (memory->bytes > 0)
        status = record_copy(gpu, &(staged_copy){memory->block, out->staging, .bytes = memory->bytes});
    if (status == TE_OK) status = te_vk_flush(gpu, nullptr);
    if (status != TE_OK) te_vk_retire_block(gpu, out->staging);
    out->bytes = memory->bytes;
    out->ticket = gpu->queue.submitted;
    return status;
}

static te_status end_download(te_vk_gpu *gpu, const te_download *download, void *data) {
    te_status status = te_vk_wait(gpu, download->ticket);
    if (status == TE_OK && data) memcpy(data, download->staging->mapped, download->bytes);
    te_vk_give_block(download->staging);
    return status;
}

te_status te_vk_download(te_device *device, const te_memory *memory, void *data) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_vk_gpu *gpu = te_vk_gpu_of(device);
    if (memory->bytes > LARGEST_UNSTREAMED) return stream_copy(gpu, memory->block, data, memory->bytes, false);
    te_download download;
    TE_TRY(begin_download(gpu, memory, &download));
    return end_download(gpu, &download, data);
}

te_status te_vk_start_download(te_device *device, const te_memory *memory, te_download **out) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_download *download = te_malloc(sizeof *download);
    if (!download) return TE_ERR_MEMORY;
    te_status status = begin_download(te_vk_gpu_of(device), memory, download);
    if (status == TE_OK)
        *out = download;
    else
        free(download);
    return status;
}

bool te_vk_download_is_done(te_device *device, te_download *download) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    return te_vk_has_finished(te_vk_gpu_of(device), download->ticket);
}

te_status te_vk_finish_download(te_device *device, te_download *download, void *data) {
    TE_DEFAULT_FLOAT_ENVIRONMENT;
    te_status status = end_download(te_vk_gpu_of(device), download, data);
    free(download);
    return status;
}
