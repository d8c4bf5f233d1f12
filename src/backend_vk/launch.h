// Turns launches into dispatches. The functions are te_device_ops.
#ifndef TE_BACKEND_VK_LAUNCH_H
#define TE_BACKEND_VK_LAUNCH_H

#include "kernel/device.h"

te_status te_vk_submit(te_device *device, const te_launch *launches, size_t count);
te_status te_vk_submit_timed(te_device *device, const te_launch *launches, size_t count, double seconds[]);
te_status te_vk_record(te_device *device, const te_launch *launches, size_t count, te_recording **out);
te_status te_vk_replay(te_device *device, te_recording *recording);
void te_vk_forget(te_device *device, te_recording *recording);

#endif
