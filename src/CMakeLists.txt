include("${PROJECT_SOURCE_DIR}/cmake/Vulkan.cmake")
find_package(Threads REQUIRED)

if(TE_STATIC)
  add_library(tensorexpr STATIC)
else()
  add_library(tensorexpr SHARED)
endif()
add_library(tensorexpr::tensorexpr ALIAS tensorexpr)
target_include_directories(tensorexpr PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tensorexpr PRIVATE Threads::Threads m)

# The version script also hides whatever is linked in statically, such as glslang.
set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
target_link_options(tensorexpr PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(tensorexpr PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS "${exports}")

# te_folder(<name>) makes the object library te_<name> from the C files of a folder. A folder that needs more says so in
# a folder.cmake of its own.
function(te_folder name)
  file(GLOB sources CONFIGURE_DEPENDS "${name}/*.c")
  if(NOT sources OR (name STREQUAL backend_vk AND NOT TE_HAVE_VULKAN))
    return()
  endif()
  add_library(te_${name} OBJECT ${sources})
  set_target_properties(te_${name} PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(te_${name} PUBLIC . "${PROJECT_SOURCE_DIR}/include")
  target_compile_definitions(te_${name} PUBLIC _GNU_SOURCE)
  target_compile_options(te_${name} PRIVATE -fno-semantic-interposition)
  target_link_libraries(te_${name} PRIVATE te_warnings)
  target_link_libraries(tensorexpr PRIVATE $<BUILD_LOCAL_INTERFACE:te_${name}>)
  include("${name}/folder.cmake" OPTIONAL)
endfunction()

foreach(name base kernel graph ops grad lower dump cache backend_cpu backend_vk runtime checker io train quant)
  te_folder(${name})
endforeach()

if(TARGET te_backend_vk)
  target_link_libraries(te_backend_vk PRIVATE te_vulkan_sdk)
  target_link_libraries(tensorexpr PRIVATE te_vulkan_sdk)
  if(TARGET te_runtime)
    target_compile_definitions(te_runtime PRIVATE TE_HAVE_VULKAN)
  endif()
endif()

if(TE_STATIC)
  include("${PROJECT_SOURCE_DIR}/cmake/Static.cmake")
endif()
