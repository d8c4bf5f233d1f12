#include "ranks.h"

static te_status add_up(size_t count, te_tensor *tensors[]) {
    return te_mpi_all_reduce(MPI_COMM_WORLD, TE_MPI_SUM, count, tensors, 0);
}

TEST_EACH(a_broadcast_gives_every_rank_the_values_of_the_root, 2) {
    double r = own_rank();
    te_tensor *matrix = MATRIX(2, 2, r, 1 + r, 2 + r, 3 + r);
    te_tensor *tensors[] = {F32(r, 10 + r), te_transpose(matrix), filled(TE_SHAPE(0, 3), 0), VECTOR(TE_U8, 7 + r),
                            VECTOR(TE_BF16, 0.5 + r)};
    EXPECT_OK(te_mpi_broadcast(MPI_COMM_WORLD, _i, COUNT(tensors), tensors));
    EXPECT(tensors[0], _i, 10 + _i);
    EXPECT(matrix, _i, 1 + _i, 2 + _i, 3 + _i);
    EXPECT(tensors[3], 7 + _i);
    EXPECT(tensors[4], 0.5 + _i);
}

TEST(a_broadcast_in_a_record_sends_pending_values_and_is_undone_with_it) {
    te_tensor *x = F32(own_rank());
    EXPECT_OK(te_record(ctx));
    te_assign(x, te_add(x, 5));
    EXPECT_OK(te_mpi_broadcast(MPI_COMM_WORLD, 1, 1, &x));
    EXPECT(x, 6);
    EXPECT_OK(te_discard(ctx));
    EXPECT(x, own_rank());
}

static const size_t bucket_sizes[] = {0, 1, 12};

TEST_TABLE(sums_are_the_same_in_buckets_of_any_size, bucket_sizes) {
    double r = own_rank();
    te_tensor *own = F32(1 + r, 2 * r);
    te_tensor *tensors[] = {own, TENSOR(TE_F32, TE_SCALAR, 3 - r), filled(TE_SHAPE(0, 3), 0),
                            te_transpose(MATRIX(2, 2, r, 1, 2, 3)), VECTOR(TE_F64, r > 0 ? 0x1p-40 : 1)};
    size_t count = COUNT(tensors) - !supports(TE_F64);
    EXPECT_OK(te_mpi_all_reduce(MPI_COMM_WORLD, TE_MPI_SUM, count, tensors, bucket_sizes[_i]));
    EXPECT(tensors[0], 3, 2);
    EXPECT(tensors[1], 5);
    EXPECT_IS(tensors[2], "f32[0,3]");
    EXPECT(tensors[3], 1, 4, 2, 6);
    if (supports(TE_F64)) EXPECT(tensors[4], 1 + 0x1p-40);
    EXPECT(own, 1 + r, 2 * r);
}

TEST(a_mean_of_f16_does_not_overflow) {
    te_tensor *x = VECTOR(TE_F16, own_rank() ? 49152 : 32768);
    EXPECT_OK(te_mpi_all_reduce(MPI_COMM_WORLD, TE_MPI_MEAN, 1, &x, 0));
    EXPECT_TYPE(x, TE_F16);
    EXPECT(x, 40960);
}

TEST(ranks_that_differ_both_fail) {
    te_tensor *x = filled(own_rank() ? TE_SHAPE(2, 3) : TE_SHAPE(3, 2), 1), *y = F32(1);
    EXPECT_FAILS(te_mpi_broadcast(MPI_COMM_WORLD, own_rank(), 1, &y), TE_ERR_ARGUMENT, "the ranks differ");
    EXPECT_FAILS(add_up((size_t)own_rank(), &y), TE_ERR_ARGUMENT, "the ranks differ");
    EXPECT_FAILS(add_up(1, &x), TE_ERR_ARGUMENT, "the ranks differ");
    EXPECT_ERROR(x, TE_ERR_ARGUMENT, "te_mpi_all_reduce");
}

TEST_EACH(an_error_on_one_rank_fails_the_record_on_both, 2) {
    te_tensor *weights = F32(1, 2);
    te_status expected = own_rank() ? TE_ERR_SHAPE : TE_ERR_STATE;
    const char *words = own_rank() ? "te_add" : "rank 1 failed";
    EXPECT_OK(te_record(ctx));
    te_tensor *x = te_add(weights, own_rank() ? F32(1, 2, 3) : weights);
    EXPECT_FAILS(_i ? add_up(1, &x) : te_mpi_broadcast(MPI_COMM_WORLD, 0, 1, &x), expected, words);
    te_assign(weights, _i ? x : F32(0));
    EXPECT_FAILS(te_commit(ctx), expected, words);
    EXPECT(weights, 1, 2);
}

TEST(bad_arguments_are_refused) {
    te_tensor *x = F32(1), *integers = I32(1), *nothing = nullptr;
    EXPECT_FAILS(te_mpi_broadcast(MPI_COMM_WORLD, 2, 1, &x), TE_ERR_ARGUMENT, "root");
    EXPECT_FAILS(te_mpi_broadcast(MPI_COMM_NULL, 0, 1, &x), TE_ERR_ARGUMENT, "MPI_COMM_NULL");
    EXPECT_FAILS(te_mpi_all_reduce(MPI_COMM_WORLD, (te_mpi_op)9, 1, &x, 0), TE_ERR_ARGUMENT, "te_mpi_op");
    EXPECT_FAILS(add_up(1, &integers), TE_ERR_DTYPE, "float");
    EXPECT_FAILS(add_up(1, &nothing), TE_ERR_ARGUMENT, "NULL");
    EXPECT_FAILS(add_up(1, nullptr), TE_ERR_ARGUMENT, "NULL");
    EXPECT_OK(add_up(0, nullptr));
}

TEST(a_record_with_a_collective_cannot_be_compiled) {
    te_tensor *weights = F32(1, 2), *sum = weights;
    EXPECT_OK(te_record(ctx));
    EXPECT_OK(add_up(1, &sum));
    te_assign(weights, sum);
    EXPECT_TRUE(te_compile(ctx) == nullptr);
    EXPECT_CONTAINS(te_last_error(), "te_mpi_all_reduce");
    EXPECT(weights, 1, 2);

    EXPECT_OK(te_record(ctx));
    te_plan *plan = te_compile(ctx);
    EXPECT_TRUE(plan != nullptr);
    te_plan_free(plan);
}
