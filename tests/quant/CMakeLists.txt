te_suite(quant codes.c matmul.c misuse.c quantize.c reference.c LIBRARIES test_oracle)
