// What the collectives share: tensors in buckets, the buckets on the host, and the ranks' agreement to go on.
#ifndef TE_MPI_EXCHANGE_H
#define TE_MPI_EXCHANGE_H

#include <tensorexpr/mpi.h>
#include <tensorexpr/tensorexpr.h>

// Neighbouring tensors that travel as one array.
typedef struct {
    size_t first, end; // among the exchange's tensors
    te_dtype type;
    int64_t elements;
    size_t bytes;
    void *data;
} te_bucket;

// Once it has failed, each function below does nothing but what the other ranks wait for.
typedef struct {
    const char *name; // of the public function
    MPI_Comm comm;
    size_t count;
    te_tensor *const *tensors;
    size_t bucket_bytes;
    int argument; // the root or the op
    bool widens;  // 16-bit floats to f32

    bool is_connected;
    int rank, ranks;
    te_context *ctx; // NULL if no tensor has one
    te_bucket *buckets;
    size_t bucket_count;
    te_status status;
    char message[1024];
} te_exchange;

// Only the first failure counts. te_exchange_check takes the message of the library's last error.
[[gnu::format(printf, 3, 4)]] void te_exchange_fail(te_exchange *exchange, te_status status, const char *format, ...);
void te_exchange_check(te_exchange *exchange, te_status status);
void te_exchange_check_mpi(te_exchange *exchange, int code);

// Checks the arguments, and forms the buckets.
void te_exchange_begin(te_exchange *exchange);

// Computes the tensors, and copies them into the buckets.
void te_exchange_pack(te_exchange *exchange);

// Collective. Fails unless all ranks are well and have equal arguments.
void te_exchange_agree(te_exchange *exchange);

// Calls `move` on the buckets, in pieces whose count fits an int.
typedef int te_mover(const te_exchange *exchange, void *data, int count, te_dtype type);
void te_exchange_move(te_exchange *exchange, te_mover *move);

// Sets out[i] to a view of the buckets' contents, in the shape of tensor i.
void te_exchange_unpack(te_exchange *exchange, te_tensor *out[]);

// Frees the buckets. Returns NULL, or an error tensor whose message is now the last error.
te_tensor *te_exchange_end(te_exchange *exchange);

size_t te_element_bytes(te_dtype type);

#endif
