cmake_minimum_required(VERSION 3.21)
project(tensorexpr VERSION 0.1.0 DESCRIPTION "Lazy tensor expressions, fused into CPU and Vulkan kernels" LANGUAGES C)

set(TE_VULKAN AUTO CACHE STRING "Build the Vulkan back end: AUTO, ON or OFF")
set_property(CACHE TE_VULKAN PROPERTY STRINGS AUTO ON OFF)
option(TE_BUILD_TESTS "Build the test suite" OFF)
option(TE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

add_library(te_warnings INTERFACE)
target_compile_options(te_warnings INTERFACE -Wall -Wextra -Wconversion -Wshadow $<$<BOOL:${TE_WERROR}>:-Werror>)

add_subdirectory(src)

if(TE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
