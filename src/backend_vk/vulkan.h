// The Vulkan back end.
#ifndef TE_BACKEND_VK_VULKAN_H
#define TE_BACKEND_VK_VULKAN_H

#include "kernel/device.h"

// `selector` is a device's index, or part of its name in any case. NULL or "" takes the best device that will do.
te_status te_vulkan_open(const char *selector, te_device **out);

// All that the loader lists, suitable or not.
te_status te_vulkan_count(int *out);

#endif
