// Data-parallel training against one process with the doubled batch.
#include "ranks.h"

enum { PARAMETERS = 4, BATCH = 16, INPUTS = 12, HIDDEN = 20, STEPS = 20, BUCKET_BYTES = 1024 };

static void initialize(te_tensor *weights[], unsigned seed) {
    const te_shape shapes[] = {TE_SHAPE(INPUTS, HIDDEN), TE_SHAPE(HIDDEN), TE_SHAPE(HIDDEN, 2), TE_SHAPE(2)};
    for (unsigned i = 0; i < PARAMETERS; i++) weights[i] = stored(te_mul(sample(shapes[i], seed + i), 0.125));
}

// Trains on rows `first` to `end` of the same data, and returns the last loss.
static double train(te_tensor *weights[], MPI_Comm comm, int64_t first, int64_t end) {
    te_optimizer_options options = te_optimizer_defaults(TE_SGD);
    options.momentum = 0.5;
    te_optimizer *optimizer = te_optimizer_new(options, PARAMETERS, weights);
    te_tensor *x = te_slice(sample(TE_SHAPE(2 * BATCH, INPUTS), 100), 0, first, end);
    double loss = 0;
    for (int step = 0; step < STEPS; step++) {
        EXPECT_OK(te_record(ctx));
        te_tensor *y = te_linear(te_tanh(te_linear(x, weights[0], weights[1])), weights[2], weights[3]);
        te_tensor *shared[PARAMETERS + 1];
        shared[PARAMETERS] = te_mean(te_square(te_sub(y, te_slice(x, 1, 0, 2))), TE_ALL);
        EXPECT_OK(te_grad(shared[PARAMETERS], PARAMETERS, weights, shared));
        if (comm != MPI_COMM_NULL) EXPECT_OK(te_mpi_all_reduce(comm, TE_MPI_MEAN, COUNT(shared), shared, BUCKET_BYTES));
        EXPECT_OK(te_optimizer_step(optimizer, shared, 0.1));
        te_tensor *kept = te_keep(shared[PARAMETERS]);
        EXPECT_OK(te_commit(ctx));
        loss = te_item(kept);
        te_release(kept);
    }
    te_optimizer_free(optimizer);
    return loss;
}

TEST_ON_CPU(two_ranks_train_as_one_process_with_the_doubled_batch) {
    te_tensor *alone[PARAMETERS], *together[PARAMETERS];
    initialize(alone, 0);
    initialize(together, 10 * (unsigned)own_rank());
    EXPECT_OK(te_mpi_broadcast(MPI_COMM_WORLD, 0, PARAMETERS, together));
    int64_t first = (int64_t)own_rank() * BATCH;
    double loss = train(together, MPI_COMM_WORLD, first, first + BATCH);
    EXPECT_AT_MOST(loss, 0.1); // it starts near 2
    EXPECT_BETWEEN(train(alone, MPI_COMM_NULL, 0, (int64_t)2 * BATCH), loss - 1e-5, loss + 1e-5);
    for (int i = 0; i < PARAMETERS; i++) {
        EXPECT_ARRAY_NEAR(together[i], 1e-5, size_of(alone[i]), values_of(alone[i]));
        te_tensor *of_rank_0 = stored(te_copy(together[i]));
        EXPECT_OK(te_mpi_broadcast(MPI_COMM_WORLD, 0, 1, &of_rank_0));
        EXPECT_SAME(together[i], of_rank_0);
    }
}
