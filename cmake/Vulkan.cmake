# Decides TE_HAVE_VULKAN from the option TE_VULKAN, and declares te_vulkan_sdk: the Vulkan headers and glslang. The loader
# is not linked, since the back end opens it on first use. CMAKE_PREFIX_PATH chooses another glslang than the system's.
set(TE_HAVE_VULKAN OFF)
if(NOT TE_VULKAN STREQUAL AUTO AND NOT TE_VULKAN)
  return()
endif()

find_path(TE_VULKAN_HEADERS vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
find_path(TE_GLSLANG_HEADERS glslang/Include/glslang_c_interface.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
find_library(TE_GLSLANG_LIBRARY glslang HINTS ENV VULKAN_SDK PATH_SUFFIXES lib)
if(NOT (TE_VULKAN_HEADERS AND TE_GLSLANG_HEADERS AND TE_GLSLANG_LIBRARY))
  set(lack "the Vulkan headers and glslang (Debian: libvulkan-dev glslang-dev spirv-tools g++)")
  if(NOT TE_VULKAN STREQUAL AUTO)
    message(FATAL_ERROR "TE_VULKAN is ON, which needs ${lack}")
  endif()
  message(STATUS "Leaving out the Vulkan back end, which needs ${lack}")
  return()
endif()

# glslang's CMake package is missing or broken in several distributions, and its parts differ by version. So take those
# that lie beside the main library.
cmake_path(GET TE_GLSLANG_LIBRARY PARENT_PATH folder)
set(libraries "${TE_GLSLANG_LIBRARY}")
foreach(name SPIRV glslang-default-resource-limits MachineIndependent GenericCodeGen HLSL OGLCompiler OSDependent
             SPIRV-Tools-opt SPIRV-Tools)
  unset(part)
  find_library(part ${name} PATHS "${folder}" NO_DEFAULT_PATH NO_CACHE)
  if(part)
    list(APPEND libraries "${part}")
  endif()
endforeach()

add_library(te_vulkan_sdk INTERFACE IMPORTED GLOBAL)
target_include_directories(te_vulkan_sdk INTERFACE "${TE_VULKAN_HEADERS}" "${TE_GLSLANG_HEADERS}")
target_link_libraries(te_vulkan_sdk INTERFACE -Wl,--start-group ${libraries} -Wl,--end-group stdc++ ${CMAKE_DL_LIBS})
set(TE_HAVE_VULKAN ON)
