te_suite(quant adamw.c codes.c matmul.c misuse.c quantize.c reference.c LIBRARIES test_oracle)
te_suite(quant_matmul matmul.c reference.c LIBRARIES test_oracle ENV EVERY_CASE=1 HEAVY)
