# The examples and the benchmark check their own results.
if(TE_BUILD_EXAMPLES)
  te_test(example_classifier COMMAND classifier --epochs 2 DEVICES cpu)
  te_test(example_cnn COMMAND cnn DEVICES cpu HEAVY)
  te_test(example_cross_map COMMAND cross_map)
  te_test(example_jacobi COMMAND jacobi DEVICES cpu)
  te_test(example_kmeans COMMAND kmeans)

  # Its loss starts at 5.5, and knowing only how often each byte occurs would bring it to 3.3.
  te_test(example_gpt COMMAND gpt --steps 150 --batch 2 --sample 10 "${PROJECT_SOURCE_DIR}/DEVELOPERS.md" DEVICES cpu)
  set_tests_properties(example_gpt.cpu PROPERTIES FAIL_REGULAR_EXPRESSION "step 150 of 150: loss [^0-2]")
  if(TE_HAVE_SAFETENSORS)
    te_test(example_gpt_resumes COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/resume" $<TARGET_FILE:gpt> DEVICES cpu)
  endif()
endif()
if(TE_BUILD_BENCH)
  te_test(bench_results COMMAND te-bench --check --no-eager --sizes cache)
endif()
