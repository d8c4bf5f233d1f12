te_suite(elementwise elementwise.c floats.c integers.c promotion.c sixteen_bits.c)
te_suite(reduce empty.c reduce.c sort.c)
te_suite(contract einsum.c matmul.c)
te_suite(movement create.c indexing.c movement.c view.c)
