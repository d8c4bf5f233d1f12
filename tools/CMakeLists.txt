if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

add_executable(te-info info.c)
target_link_libraries(te-info PRIVATE tensorexpr::tensorexpr te_warnings)
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(te-info PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS te-info)
