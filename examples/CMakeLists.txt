# Each example checks its own result, and tests/examples/ runs them.
function(example name)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE tensorexpr::tensorexpr te_warnings m ${ARGN})
endfunction()

example(cross_map)
example(jacobi)
example(kmeans)

find_package(ZLIB)
if(ZLIB_FOUND)
  add_library(fashion_mnist STATIC fashion_mnist.c)
  target_link_libraries(fashion_mnist PRIVATE tensorexpr::tensorexpr te_warnings ZLIB::ZLIB)
  example(classifier fashion_mnist)
endif()
