find_path(TE_NUMPY_VECTORS umath-validation-set-exp.csv
  PATHS /usr/lib/python3/dist-packages/numpy PATH_SUFFIXES core/tests/data _core/tests/data
  DOC "The folder of NumPy's accuracy vectors")
if(TE_NUMPY_VECTORS)
  set(vectors "TE_NUMPY_VECTORS=${TE_NUMPY_VECTORS}")
else()
  message(STATUS "NumPy's accuracy vectors were not found (Debian: python3-numpy), so their test is left out")
endif()

te_suite(accuracy bounds.c casts.c exact.c functions.c samples.c ENV ${vectors})

add_executable(sweep-accuracy sweep.c functions.c)
target_link_libraries(sweep-accuracy PRIVATE tensorexpr te_warnings m)
