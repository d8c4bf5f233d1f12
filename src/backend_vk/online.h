// A maximum, and the sum of exponentials below it, in one pass over a line that is too long to hold.
//
// Each member of a team sums exp(term - base), where its base is near the largest term that it has met, and scales that
// sum to the line's maximum once the team has found it.
#ifndef TE_BACKEND_VK_ONLINE_H
#define TE_BACKEND_VK_ONLINE_H

#include "backend_vk/shader.h"

// The instructions of sum(exp(term - peak)), where the peak is the maximum of the terms.
typedef struct {
    int term, peak, total;
} te_vk_online;

// Whether the kernel's second pass computes such a sum and nothing else.
bool te_vk_find_online(const te_kernel *kernel, te_vk_online *out);

// Before the first pass.
void te_vk_start_online(te_vk_shader *shader, const te_vk_online *online, int points);

// At each point of a trip, and after the trip, once sum<peak> has taken it in.
void te_vk_note_term(te_vk_shader *shader, const te_vk_online *online);
void te_vk_weigh_terms(te_vk_shader *shader, const te_vk_online *online, int points);

// In place of the second pass: sets sum<total> to the member's share.
void te_vk_finish_online(te_vk_shader *shader, const te_vk_online *online);

#endif
