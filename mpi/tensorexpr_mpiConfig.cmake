include(CMakeFindDependencyMacro)
find_dependency(tensorexpr)
find_dependency(MPI COMPONENTS C)
include("${CMAKE_CURRENT_LIST_DIR}/targets.cmake")
