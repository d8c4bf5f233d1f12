// Teams, which reductions and scans share. A workgroup is divided into teams of a power of two of invocations. Each
// team takes one line, or one of the pieces that a long line is split into.
#ifndef TE_BACKEND_VK_TEAM_H
#define TE_BACKEND_VK_TEAM_H

#include "backend_vk/shader.h"

#define TE_VK_TEAM_SETTINGS {"team", "splits", "split_length"}

typedef struct {
    int group_size;
    int points;    // that a member handles in one trip
    int lanes;     // of those, how many lie side by side
    int spacing;   // if not 0, they lie this far apart instead, and a team has at least as many members
    int64_t busy;  // a launch of fewer workgroups than this gains by splitting; 0 if lines cannot be split
    int sum_count; // of values that a piece leaves in scratch memory
    bool revisits; // the second step has the workgroups of the first, rather than one team a line
} te_vk_team_shape;

// Whether neighbouring lines lie side by side in memory. Neighbouring invocations then take neighbouring lines.
bool te_vk_lines_are_columns(const te_kernel *kernel);

int64_t te_vk_largest_team(const te_kernel *kernel, const int64_t *row, int group_size);
void te_vk_schedule_teams(const te_kernel *kernel, const te_vk_team_shape *shape, const int64_t *row,
                          te_vk_schedule *out);

// Defines what te_vk_team_fold needs for each REDUCE or SCAN.
void te_vk_define_team_folds(te_vk_shader *shader);

// Defines `member`, `line`, `lines`, `split`, the line's indices, and `begin` and `end` of the piece.
void te_vk_join_team(te_vk_shader *shader);

// Replaces `variable` by its fold over the team, by the op of `instr`. For a SCAN it also defines before<instr>, the
// sum over the earlier members.
void te_vk_team_fold(te_vk_shader *shader, int instr, const char *variable);

// Prints `variable = fold(variable, value)`, and declares a variable that holds the fold's identity.
void te_vk_accumulate(te_vk_shader *shader, int instr, const char *variable, const char *value);
void te_vk_declare_accumulator(te_vk_shader *shader, int instr, const char *variable);

// The address of this line's `number`-th sum from the piece `split`.
te_phrase te_vk_partial_sum(int number, const char *split);

#endif
