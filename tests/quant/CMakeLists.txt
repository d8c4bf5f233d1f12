te_suite(quant adamw.c codes.c matmul.c misuse.c quantize.c reference.c LIBRARIES test_oracle)
