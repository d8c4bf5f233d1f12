# The library as a guest in someone else's process.
te_suite(host numbers.c state.c threads.c)

if(NOT TE_STATIC)
  add_executable(unload unload.c)
  target_include_directories(unload PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_link_libraries(unload PRIVATE te_warnings ${CMAKE_DL_LIBS})
  add_dependencies(unload tensorexpr)
  te_test(unload COMMAND unload $<TARGET_FILE:tensorexpr>)
endif()
