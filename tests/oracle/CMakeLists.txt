add_library(test_oracle STATIC
  contract.c elementwise.c host.c movement.c reduce.c sort.c summation.c tensor.c value.c view.c)
target_include_directories(test_oracle PUBLIC .. "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(test_oracle PUBLIC _GNU_SOURCE)
target_compile_options(test_oracle PRIVATE -ffp-contract=off)
target_link_libraries(test_oracle PUBLIC te_warnings m)

te_suite(oracle_judges judges.c LIBRARIES test_oracle DEVICES cpu)
