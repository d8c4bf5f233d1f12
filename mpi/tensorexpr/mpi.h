// Tensors across MPI ranks, in the library tensorexpr_mpi.
//
// These are collective: every rank of `comm` makes the same calls in the same order, with tensors of the same types and
// shapes. They run at once, and inside a record they see its pending values. A record that holds one cannot be
// compiled. Before any data moves the ranks compare notes, so a mismatch, or an error tensor on one rank, fails on all
// of them.
#ifndef TENSOREXPR_MPI_H
#define TENSOREXPR_MPI_H

#include <mpi.h>
#include <tensorexpr/types.h>

// Assigns the values that `tensors` have on rank `root` to those of every rank, all or nothing.
TE_API te_status te_mpi_broadcast(MPI_Comm comm, int root, size_t count, te_tensor *const tensors[]);

typedef enum { TE_MPI_SUM, TE_MPI_MEAN } te_mpi_op;

// Replaces each of `tensors`, which are floats, by a new tensor of its type and shape: the sum or mean over the ranks,
// through which no gradient passes. f16 and bf16 travel and add up as f32. On failure they all become error tensors.
//
// One plan computes all the tensors, and neighbours travel together in buckets of up to `bucket_bytes`, or of 16 MiB if
// that is 0. A larger tensor travels alone.
TE_API te_status te_mpi_all_reduce(MPI_Comm comm, te_mpi_op op, size_t count, te_tensor *tensors[],
                                   size_t bucket_bytes);

#endif
