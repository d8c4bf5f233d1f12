// An open device.
#ifndef TE_BACKEND_VK_GPU_H
#define TE_BACKEND_VK_GPU_H

#include "backend_vk/adapter.h"
#include "backend_vk/memory.h"
#include "backend_vk/queue.h"
#include "base/alloc.h"

struct te_vk_gpu {
    te_device base;
    te_device_ops ops;
    te_vk_api vk;
    te_vk_adapter adapter;
    VkDevice device;
    VkPipelineLayout layout; // of every pipeline: push constants and nothing else
    te_vk_queue queue;
    te_vk_pool pools[TE_VK_POOLS];
    te_vk_block *fault_flag; // an int in host memory
    bool poisons;
    bool went_forwards;      // the last launch did
    TE_LIST(int64_t) tables; // work space of launch.c
};

static inline te_vk_gpu *te_vk_gpu_of(te_device *device) { return (te_vk_gpu *)device; }

#endif
