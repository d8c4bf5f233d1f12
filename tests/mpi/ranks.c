#include "ranks.h"

#include <stdlib.h>
#include <string.h>

int own_rank() {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static bool is_refused_without_mpi() {
    te_context *own = te_open("cpu");
    te_tensor *x = te_zeros(own, TE_F32, TE_SCALAR);
    bool is_refused = te_mpi_broadcast(MPI_COMM_WORLD, 0, 1, &x) == TE_ERR_STATE && strstr(te_last_error(), "MPI_Init");
    te_close(own);
    if (!is_refused) fputs("a collective was not refused while MPI was not running\n", stderr);
    return is_refused;
}

int main(int argc, char **argv) {
    if (!is_refused_without_mpi()) return EXIT_FAILURE;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks != 2) fputs("run this under mpirun -n 2\n", stderr);
    if (ranks != 2 || run_tests("mpi") != EXIT_SUCCESS) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    MPI_Finalize();
    return is_refused_without_mpi() ? EXIT_SUCCESS : EXIT_FAILURE;
}
