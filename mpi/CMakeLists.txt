# tensorexpr_mpi uses only the public headers, and nothing else depends on it. Its package has a name of its own, so
# that finding the core never looks for MPI.
option(TE_MPI "Build tensorexpr_mpi, which needs MPI (Debian: libopenmpi-dev)" OFF)
if(NOT TE_MPI)
  return()
endif()
find_package(MPI REQUIRED COMPONENTS C)

get_target_property(kind tensorexpr TYPE)
string(REPLACE _LIBRARY "" kind ${kind})
add_library(tensorexpr_mpi ${kind} collectives.c exchange.c)
add_library(tensorexpr::mpi ALIAS tensorexpr_mpi)
target_include_directories(tensorexpr_mpi PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(tensorexpr_mpi PUBLIC tensorexpr MPI::MPI_C PRIVATE $<BUILD_LOCAL_INTERFACE:te_warnings>)
set_target_properties(tensorexpr_mpi PROPERTIES
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH "$ORIGIN"
  EXPORT_NAME mpi)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensorexpr_mpi")
install(TARGETS tensorexpr_mpi EXPORT tensorexpr_mpi)
install(DIRECTORY tensorexpr TYPE INCLUDE)
install(EXPORT tensorexpr_mpi NAMESPACE tensorexpr:: FILE targets.cmake DESTINATION "${package_dir}")
install(FILES tensorexpr_mpiConfig.cmake DESTINATION "${package_dir}")
configure_file(tensorexpr_mpi.pc.in tensorexpr_mpi.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/tensorexpr_mpi.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
