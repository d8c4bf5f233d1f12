#include "exchange.h"

#include <stdlib.h>

// Room for a result for each tensor.
static te_tensor **allocate_results(te_exchange *exchange) {
    te_tensor **results = exchange->status == TE_OK ? calloc(exchange->count + 1, sizeof(te_tensor *)) : nullptr;
    if (!results) te_exchange_fail(exchange, TE_ERR_MEMORY, "out of host memory");
    return results;
}

static int broadcast_piece(const te_exchange *exchange, void *data, int count, te_dtype type) {
    return MPI_Bcast(data, count * (int)te_element_bytes(type), MPI_BYTE, exchange->argument, exchange->comm);
}

static void assign_buckets(te_exchange *exchange, te_tensor *received[]) {
    if (exchange->status == TE_OK) te_exchange_check(exchange, te_record(exchange->ctx));
    if (exchange->status != TE_OK) return;
    te_exchange_unpack(exchange, received);
    for (size_t i = 0; i < exchange->count && exchange->status == TE_OK; i++)
        te_exchange_check(exchange, te_assign(exchange->tensors[i], received[i]));
    te_exchange_check(exchange, exchange->status == TE_OK ? te_commit(exchange->ctx) : te_discard(exchange->ctx));
}

te_status te_mpi_broadcast(MPI_Comm comm, int root, size_t count, te_tensor *const tensors[]) {
    te_exchange exchange = {.name = __func__, .comm = comm, .count = count, .tensors = tensors, .argument = root};
    te_exchange_begin(&exchange);
    if (root < 0 || root >= exchange.ranks)
        te_exchange_fail(&exchange, TE_ERR_ARGUMENT, "the root is %d, and there are %d ranks", root, exchange.ranks);
    te_tensor **received = allocate_results(&exchange);
    if (exchange.rank == root) te_exchange_pack(&exchange);
    te_exchange_agree(&exchange);
    te_exchange_move(&exchange, broadcast_piece);
    if (received && count > 0 && exchange.rank != root) assign_buckets(&exchange, received);
    free(received);
    te_tensor *error = te_exchange_end(&exchange);
    // Assigning an error fails the record around the call.
    if (error && exchange.ctx) (void)te_assign(te_zeros(exchange.ctx, TE_F32, TE_SCALAR), error);
    return error ? te_check(error) : TE_OK;
}

static int add_piece(const te_exchange *exchange, void *data, int count, te_dtype type) {
    return MPI_Allreduce(MPI_IN_PLACE, data, count, type == TE_F64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, exchange->comm);
}

static void check_reduction(te_exchange *exchange, te_mpi_op op) {
    if (op != TE_MPI_SUM && op != TE_MPI_MEAN)
        te_exchange_fail(exchange, TE_ERR_ARGUMENT, "%d is no te_mpi_op", (int)op);
    for (const te_bucket *bucket = exchange->buckets; bucket < exchange->buckets + exchange->bucket_count; bucket++)
        if (bucket->type != TE_F32 && bucket->type != TE_F64)
            te_exchange_fail(exchange, TE_ERR_DTYPE, "tensor %zu is not of a float type", bucket->first);
}

te_status te_mpi_all_reduce(MPI_Comm comm, te_mpi_op op, size_t count, te_tensor *tensors[], size_t bucket_bytes) {
    te_exchange exchange = {.name = __func__,
                            .comm = comm,
                            .count = count,
                            .tensors = tensors,
                            .bucket_bytes = bucket_bytes,
                            .argument = (int)op,
                            .widens = true};
    te_exchange_begin(&exchange);
    check_reduction(&exchange, op);
    te_tensor **sums = allocate_results(&exchange);
    te_exchange_pack(&exchange);
    te_exchange_agree(&exchange);
    te_exchange_move(&exchange, add_piece);
    if (sums) te_exchange_unpack(&exchange, sums);
    for (size_t i = 0; sums && i < count && exchange.status == TE_OK; i++) {
        tensors[i] = te_cast(op == TE_MPI_MEAN ? te_div(sums[i], exchange.ranks) : sums[i], te_dtype_of(tensors[i]));
        te_exchange_check(&exchange, te_check(tensors[i]));
    }
    free(sums);
    te_tensor *error = te_exchange_end(&exchange);
    for (size_t i = 0; error && tensors && i < count; i++) tensors[i] = error;
    return exchange.status;
}
