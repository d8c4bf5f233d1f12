// Runs launches on threads.
#ifndef TE_BACKEND_CPU_TEAM_H
#define TE_BACKEND_CPU_TEAM_H

#include "backend_cpu/agenda.h"
#include "backend_cpu/gang.h"

typedef struct {
    char *data;
    int64_t bytes;
} te_arena;

// Zero it, and call te_team_start.
typedef struct {
    const te_machine *machine;
    int threads;
    int fault;
    _Atomic int64_t *band_times; // as in te_worker
    te_agenda agenda;
    te_arena private_memory, shared_memory, notice;
} te_team;

void te_team_start(te_team *team, const te_machine *machine);

// The threads that work will get, which is one in a forked child.
int te_team_size(const te_team *team);

te_status te_team_run(te_team *team, const te_launch *launches, size_t count);

// Frees its memory. It takes more when it next needs it.
void te_team_trim(te_team *team);

#endif
