# Each example checks its own result, and tests/examples/ runs them.
function(example name)
  add_executable(${name} ${name}.c ${ARGN})
  target_link_libraries(${name} PRIVATE tensorexpr::tensorexpr te_warnings m)
endfunction()

example(activation)
example(cross_map)
example(interval_pool)
example(gpt gpt_model.c)
example(jacobi)
example(kmeans)

find_package(ZLIB)
if(ZLIB_FOUND)
  foreach(name classifier cnn int8_adamw ternary)
    example(${name} fashion_mnist.c)
    target_link_libraries(${name} PRIVATE ZLIB::ZLIB)
  endforeach()
endif()

add_subdirectory(gpt2)
