cmake_minimum_required(VERSION 4.4)
project(tensorexpr VERSION 0.1.0 DESCRIPTION "Lazy tensor expressions, fused into CPU and Vulkan kernels" LANGUAGES C)

set(TE_VULKAN AUTO CACHE STRING "Build the Vulkan back end: AUTO, ON or OFF")
set_property(CACHE TE_VULKAN PROPERTY STRINGS AUTO ON OFF)
option(TE_STATIC "Build a static library in place of the shared one" OFF)
option(TE_BUILD_TESTS "Build the test suite" OFF)
option(TE_BUILD_EXAMPLES "Build the examples" OFF)
option(TE_BUILD_BENCH "Build the benchmark" OFF)
option(TE_WERROR "Treat warnings as errors" OFF)

if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "tensorexpr needs GCC 16 or Clang 22 at least, and ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. CC chooses another in a new build folder.")
endif()

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

add_library(te_warnings INTERFACE)
target_compile_options(te_warnings INTERFACE -Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${TE_WERROR}>:-Werror>
                                             $<$<COMPILE_LANG_AND_ID:C,Clang>:-Wno-enum-float-conversion>)

include(GNUInstallDirs)
add_subdirectory(src)
include(cmake/Install.cmake)
add_subdirectory(tools)
add_subdirectory(mpi)

if(TE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(TE_BUILD_BENCH)
  add_subdirectory(bench)
endif()
if(TE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
