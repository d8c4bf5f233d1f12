// Which matrix units this process may use.
#include "backend_cpu/machine.h"

#include <stddef.h>

#ifdef TE_HAVE_MATRIX_UNITS

#include <cpuid.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { AMX_FEATURES = 1 << 22 | 1 << 24 | 1 << 25, VNNI_FEATURE = 1 << 11, BF16_FEATURE = 1 << 5 };
enum { REQUEST_STATE = 0x1023, TILE_STATE = 18 };

// Intel's instruction for bf16 does no more in a cycle than its FMAs.
te_matrix_units te_find_matrix_units() {
    unsigned unused = 0, first = 0, second = 0, later = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &first, &second);
    __get_cpuid_count(7, 1, &later, &unused, &unused, &unused);
    return (te_matrix_units){.amx = (second & AMX_FEATURES) == AMX_FEATURES,
                             .bf16_dots = later & BF16_FEATURE && __builtin_cpu_is("amd"),
                             .byte_dots = first & VNNI_FEATURE};
}

static bool is_granted;

// Linux refuses if a thread has a signal stack too small for the tiles, and afterwards refuses such stacks.
static void ask_for_amx() { is_granted = syscall(SYS_arch_prctl, REQUEST_STATE, TILE_STATE) == 0; }

bool te_may_use_amx(const te_machine *machine) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!machine->units.amx) return false;
    pthread_once(&once, ask_for_amx);
    return is_granted;
}

const te_matrix_unit *te_matrix_unit_for(const te_machine *machine, te_dtype type) {
    static const struct {
        const te_matrix_unit *amx, *dots;
    } units[TE_DTYPE_COUNT] = {[TE_BF16] = {&te_amx_bf16, &te_dots_bf16},
                               [TE_I8] = {&te_amx_i8, &te_dots_i8},
                               [TE_U8] = {&te_amx_u8, &te_dots_u8}};
    if (!units[type].amx) return nullptr;
    if (te_may_use_amx(machine)) return units[type].amx;
    return (type == TE_BF16 ? machine->units.bf16_dots : machine->units.byte_dots) ? units[type].dots : nullptr;
}

#else

te_matrix_units te_find_matrix_units() { return (te_matrix_units){}; }

bool te_may_use_amx(const te_machine *machine) { return machine->units.amx; }

const te_matrix_unit *te_matrix_unit_for(const te_machine *, te_dtype) { return nullptr; }

#endif
