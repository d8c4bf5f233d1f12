// The statements that write memory.
#ifndef TE_BACKEND_CPU_STORES_H
#define TE_BACKEND_CPU_STORES_H

#include "backend_cpu/statement.h"

// All copies of a STORE, and one of a SCATTER.
void te_print_store(const te_printer *printer, int index);
void te_print_scatter(const te_printer *printer, int index, int copy);

#endif
