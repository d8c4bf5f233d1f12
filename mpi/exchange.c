#include "exchange.h"

#include <stdarg.h>
#include <stdlib.h>

enum { DEFAULT_BUCKET_BYTES = 16 << 20, MOST_PIECE_ELEMENTS = 1 << 27 };

void te_exchange_fail(te_exchange *exchange, te_status status, const char *format, ...) {
    if (exchange->status != TE_OK) return;
    exchange->status = status;
    size_t length = (size_t)snprintf(exchange->message, sizeof exchange->message, "%s: ", exchange->name);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(exchange->message + length, sizeof exchange->message - length, format, arguments);
    va_end(arguments);
}

void te_exchange_check(te_exchange *exchange, te_status status) {
    if (status != TE_OK) te_exchange_fail(exchange, status, "%s", te_last_error());
}

void te_exchange_check_mpi(te_exchange *exchange, int code) {
    if (code == MPI_SUCCESS) return;
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(code, text, &length);
    te_exchange_fail(exchange, TE_ERR_IO, "%s", text);
}

size_t te_element_bytes(te_dtype type) {
    static const size_t bytes[] = {[TE_BOOL] = 1, [TE_I8] = 1,   [TE_U8] = 1,  [TE_I32] = 4, [TE_I64] = 8,
                                   [TE_F16] = 2,  [TE_BF16] = 2, [TE_F32] = 4, [TE_F64] = 8};
    return bytes[type];
}

static int64_t elements_of(const te_tensor *t) {
    te_shape shape = te_shape_of(t);
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dim[axis] == 0) return 0;
    for (int axis = 0; axis < shape.rank; axis++) count *= shape.dim[axis];
    return count;
}

// MPI would end the process over any of these.
static void connect_ranks(te_exchange *exchange) {
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (!has_begun || has_ended) te_exchange_fail(exchange, TE_ERR_STATE, "MPI is not running: call MPI_Init first");
    if (exchange->comm == MPI_COMM_NULL)
        te_exchange_fail(exchange, TE_ERR_ARGUMENT, "the communicator is MPI_COMM_NULL");
    if (exchange->status == TE_OK) te_exchange_check_mpi(exchange, MPI_Comm_rank(exchange->comm, &exchange->rank));
    if (exchange->status == TE_OK) te_exchange_check_mpi(exchange, MPI_Comm_size(exchange->comm, &exchange->ranks));
    exchange->is_connected = exchange->status == TE_OK;
}

static void check_tensors(te_exchange *exchange) {
    if (exchange->count > 0 && !exchange->tensors) te_exchange_fail(exchange, TE_ERR_ARGUMENT, "the list is NULL");
    for (size_t i = 0; exchange->tensors && i < exchange->count; i++) {
        te_exchange_check(exchange, te_check(exchange->tensors[i]));
        te_context *ctx = te_context_of(exchange->tensors[i]);
        if (!exchange->ctx) exchange->ctx = ctx;
        if (ctx != exchange->ctx) te_exchange_fail(exchange, TE_ERR_ARGUMENT, "tensor %zu is of another context", i);
    }
}

static void add_to_buckets(te_exchange *exchange, size_t index) {
    te_dtype type = te_dtype_of(exchange->tensors[index]);
    if (exchange->widens && (type == TE_F16 || type == TE_BF16)) type = TE_F32;
    int64_t elements = elements_of(exchange->tensors[index]);
    size_t bytes = (size_t)elements * te_element_bytes(type);
    te_bucket *last = &exchange->buckets[exchange->bucket_count ? exchange->bucket_count - 1 : 0];
    if (exchange->bucket_count == 0 || last->type != type || last->bytes + bytes > exchange->bucket_bytes) {
        last = &exchange->buckets[exchange->bucket_count++];
        *last = (te_bucket){.first = index, .type = type};
    }
    last->end = index + 1;
    last->elements += elements;
    last->bytes += bytes;
}

static void *allocate(te_exchange *exchange, size_t count, size_t size) {
    void *memory = exchange->status == TE_OK ? calloc(count ? count : 1, size) : nullptr;
    if (!memory) te_exchange_fail(exchange, TE_ERR_MEMORY, "out of host memory");
    return memory;
}

void te_exchange_begin(te_exchange *exchange) {
    connect_ranks(exchange);
    check_tensors(exchange);
    if (exchange->ctx) te_exchange_check(exchange, te_forbid_compile(exchange->ctx, exchange->name));
    if (exchange->bucket_bytes == 0) exchange->bucket_bytes = DEFAULT_BUCKET_BYTES;
    if (!(exchange->buckets = allocate(exchange, exchange->count, sizeof(te_bucket)))) return;
    for (size_t i = 0; i < exchange->count; i++) add_to_buckets(exchange, i);
    for (size_t i = 0; i < exchange->bucket_count; i++)
        exchange->buckets[i].data = allocate(exchange, exchange->buckets[i].bytes, 1);
}

static size_t bytes_of(const te_tensor *t) { return (size_t)elements_of(t) * te_element_bytes(te_dtype_of(t)); }

// All the copies are under way before it waits for the first.
static void read_into_buckets(te_exchange *exchange, te_tensor *const values[], te_reading *readings[]) {
    for (size_t i = 0; i < exchange->count && exchange->status == TE_OK; i++)
        if (!(readings[i] = te_read_start(values[i]))) te_exchange_check(exchange, TE_ERR_MEMORY);
    for (const te_bucket *bucket = exchange->buckets; bucket < exchange->buckets + exchange->bucket_count; bucket++) {
        char *next = bucket->data;
        for (size_t i = bucket->first; i < bucket->end && readings[i]; next += bytes_of(values[i++]))
            te_exchange_check(exchange, te_read_finish(readings[i], next, bytes_of(values[i])));
    }
}

void te_exchange_pack(te_exchange *exchange) {
    te_tensor **values = allocate(exchange, exchange->count, sizeof(te_tensor *));
    te_reading **readings = allocate(exchange, exchange->count, sizeof(te_reading *));
    if (readings && exchange->ctx) te_exchange_check(exchange, te_scope_begin(exchange->ctx));
    if (values && readings && exchange->ctx && exchange->status == TE_OK) {
        for (const te_bucket *bucket = exchange->buckets; bucket < exchange->buckets + exchange->bucket_count; bucket++)
            for (size_t i = bucket->first; i < bucket->end; i++)
                values[i] = te_cast(exchange->tensors[i], bucket->type);
        te_exchange_check(exchange, te_eval_many(exchange->count, values));
        read_into_buckets(exchange, values, readings);
        te_exchange_check(exchange, te_scope_end(exchange->ctx));
    }
    free(values);
    free(readings);
}

static uint64_t mix(uint64_t hash, int64_t word) {
    hash = (hash ^ (uint64_t)word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static uint64_t hash_arguments(const te_exchange *exchange) {
    uint64_t hash = mix(mix(mix(1, exchange->widens), exchange->argument), (int64_t)exchange->bucket_bytes);
    for (size_t i = 0; i < exchange->count; i++) {
        te_shape shape = te_shape_of(exchange->tensors[i]);
        hash = mix(mix(hash, te_dtype_of(exchange->tensors[i])), shape.rank);
        for (int axis = 0; axis < shape.rank; axis++) hash = mix(hash, shape.dim[axis]);
    }
    return hash;
}

// The maxima of a hash and of its negative are opposites only if every rank has that hash.
void te_exchange_agree(te_exchange *exchange) {
    enum { FAILED_RANK, HASH, NEGATED_HASH, NOTES };
    if (!exchange->is_connected) return;
    bool is_well = exchange->status == TE_OK;
    int64_t hash = is_well ? (int64_t)(hash_arguments(exchange) >> 1) : 0;
    int64_t notes[NOTES] = {[FAILED_RANK] = is_well ? -1 : exchange->rank, [HASH] = hash, [NEGATED_HASH] = -hash};
    te_exchange_check_mpi(exchange, MPI_Allreduce(MPI_IN_PLACE, notes, NOTES, MPI_INT64_T, MPI_MAX, exchange->comm));
    if (notes[FAILED_RANK] >= 0) te_exchange_fail(exchange, TE_ERR_STATE, "rank %d failed", (int)notes[FAILED_RANK]);
    if (notes[HASH] != -notes[NEGATED_HASH])
        te_exchange_fail(exchange, TE_ERR_ARGUMENT,
                         "the ranks differ in their tensors' types or shapes, or in another argument");
}

void te_exchange_move(te_exchange *exchange, te_mover *move) {
    for (size_t i = 0; i < exchange->bucket_count; i++) {
        const te_bucket *bucket = &exchange->buckets[i];
        for (int64_t done = 0; done < bucket->elements && exchange->status == TE_OK; done += MOST_PIECE_ELEMENTS) {
            int64_t count =
                bucket->elements - done < MOST_PIECE_ELEMENTS ? bucket->elements - done : MOST_PIECE_ELEMENTS;
            char *piece = (char *)bucket->data + (size_t)done * te_element_bytes(bucket->type);
            te_exchange_check_mpi(exchange, move(exchange, piece, (int)count, bucket->type));
        }
    }
}

void te_exchange_unpack(te_exchange *exchange, te_tensor *out[]) {
    for (size_t b = 0; b < exchange->bucket_count && exchange->status == TE_OK; b++) {
        const te_bucket *bucket = &exchange->buckets[b];
        te_tensor *whole = te_from_host(exchange->ctx, bucket->type, TE_SHAPE(bucket->elements), bucket->data);
        int64_t start = 0;
        for (size_t i = bucket->first; i < bucket->end; i++) {
            int64_t stop = start + elements_of(exchange->tensors[i]);
            out[i] = te_reshape(te_slice(whole, 0, start, stop), te_shape_of(exchange->tensors[i]));
            te_exchange_check(exchange, te_check(out[i]));
            start = stop;
        }
    }
}

te_tensor *te_exchange_end(te_exchange *exchange) {
    for (size_t i = 0; i < exchange->bucket_count; i++) free(exchange->buckets[i].data);
    free(exchange->buckets);
    if (exchange->status == TE_OK) return nullptr;
    te_tensor *error = te_error(exchange->ctx, exchange->status, exchange->message);
    (void)te_check(error);
    return error;
}
