add_library(random_programs STATIC
  arrange.c builder.c compute.c derivative.c generate.c inputs.c model.c mutate.c print.c shrink.c)
target_link_libraries(random_programs PUBLIC test_oracle)

te_suite(random main.c execute.c LIBRARIES random_programs)
te_suite(random_harness harness.c LIBRARIES random_programs DEVICES cpu)
te_suite(exact_matmul matmul.c LIBRARIES test_oracle)
te_suite(regressions regressions.c)
