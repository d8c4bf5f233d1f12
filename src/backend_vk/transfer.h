// Copies between the host and device memory, through staging memory.
#ifndef TE_BACKEND_VK_TRANSFER_H
#define TE_BACKEND_VK_TRANSFER_H

#include "backend_vk/gpu.h"

// A small upload waits for the next submission, and travels with it.
te_status te_vk_write_block(te_vk_gpu *gpu, const te_vk_block *block, const void *data, size_t bytes);

// These are te_device_ops.
te_status te_vk_upload(te_device *device, const te_memory *memory, const void *data);
te_status te_vk_download(te_device *device, const te_memory *memory, void *data);
te_status te_vk_start_download(te_device *device, const te_memory *memory, te_download **out);
bool te_vk_download_is_done(te_device *device, te_download *download);
te_status te_vk_finish_download(te_device *device, te_download *download, void *data);

#endif
