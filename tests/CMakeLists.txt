# Every folder here with a CMakeLists.txt declares its suites with te_suite or te_test. ctest runs each on the CPU
# (label "cpu") and on lavapipe under the validation layer (label "vulkan"); `ctest -C heavy -L heavy` runs those that
# need gigabytes. The programs take their device from TE_DEVICE, so bin/run-all runs them on any other device.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CHECK REQUIRED check)
find_package(Threads REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bin")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
configure_file(support/run-all bin/run-all COPYONLY)

set(TE_TEST_DEVICES cpu)
if(TARGET te_backend_vk)
  list(APPEND TE_TEST_DEVICES vulkan)
endif()

set(TE_TEST_ENV TE_POISON=1 OMP_WAIT_POLICY=passive "TE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
# Some tests ask for more memory than any machine has.
list(APPEND TE_TEST_ENV ASAN_OPTIONS=allocator_may_return_null=1
     "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/leaks.txt")
set(TE_TEST_ENV_cpu TE_DEVICE=cpu)
# All builds share what lavapipe has compiled.
set(TE_TEST_ENV_vulkan
    TE_DEVICE=vulkan:llvmpipe
    VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
    "VK_LAYER_SETTINGS_PATH=${CMAKE_CURRENT_SOURCE_DIR}/support/vk_layer_settings.txt"
    "MESA_SHADER_CACHE_DIR=${PROJECT_SOURCE_DIR}/build/mesa"
    "XDG_RUNTIME_DIR=${CMAKE_CURRENT_BINARY_DIR}")

# Loading lavapipe alone is quicker than loading every installed driver.
file(GLOB lavapipe /usr/share/vulkan/icd.d/lvp_icd.json /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
if(lavapipe)
  list(GET lavapipe 0 lavapipe)
  list(APPEND TE_TEST_ENV_vulkan "VK_ICD_FILENAMES=${lavapipe}")
endif()

# These spend the longest compiling kernels. They get the label "slow", which scripts/test leaves to scripts/check.
set(TE_SLOW_TESTS
    contract.vulkan custom.vulkan exact_matmul.vulkan grad.vulkan layers.vulkan
    limits.vulkan onnx.vulkan optimizers.vulkan vulkan_folds.vulkan vulkan_variants.vulkan accuracy.vulkan
    bench_results.cpu example_activation.cpu example_gpt.cpu example_interval_pool.cpu faults.cpu faults.vulkan grad.cpu
    onnx.cpu random_harness.cpu schedules_avx2.cpu schedules_sse2.cpu)

# te_test(<name> COMMAND <command>... [DEVICES cpu|vulkan...] [ENV <name=value>...] [HEAVY])
# Adds the test <name>.<device> for each device. Any message of the validation layer fails it.
function(te_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HEAVY "" "COMMAND;DEVICES;ENV")
  foreach(device IN LISTS TE_TEST_DEVICES)
    if(arg_DEVICES AND NOT device IN_LIST arg_DEVICES)
      continue()
    endif()
    set(environment ${TE_TEST_ENV} ${TE_TEST_ENV_${device}} ${arg_ENV})
    set(labels ${device})
    if(${name}.${device} IN_LIST TE_SLOW_TESTS)
      list(APPEND labels slow)
    endif()
    if(arg_HEAVY)
      list(APPEND labels heavy)
      set(only CONFIGURATIONS heavy)
    endif()
    add_test(NAME ${name}.${device} COMMAND ${arg_COMMAND} ${only})
    set_tests_properties(${name}.${device} PROPERTIES
      ENVIRONMENT "${environment}"
      LABELS "${labels}"
      TIMEOUT 1800
      FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance Warning);VUID-;SYNC-HAZARD")
  endforeach()
endfunction()

# te_suite(<name> <source>... [LIBRARIES <library>...] [DEVICES ...] [ENV ...] [HEAVY])
# Builds the program test_<name> (heavy_<name> if HEAVY) with Check and support/, and hands it to te_test. The sources
# use TEST from support/test.h, or bring a main of their own.
function(te_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HEAVY "" "LIBRARIES;DEVICES;ENV")
  set(program test_${name})
  if(arg_HEAVY)
    set(program heavy_${name})
    set(heavy HEAVY)
  endif()
  add_executable(${program} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${program} PRIVATE test_support ${arg_LIBRARIES})
  te_test(${name} COMMAND ${program} DEVICES ${arg_DEVICES} ENV ${arg_ENV} ${heavy})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
