if(NOT vulkan IN_LIST TE_TEST_DEVICES)
  return()
endif()

te_suite(vulkan_variants variants.c DEVICES vulkan)
te_suite(vulkan_memory memory.c DEVICES vulkan)
te_suite(vulkan_folds folds.c DEVICES vulkan)
te_suite(tensor_cores tensor_cores.c)

# The library opens the loader by name, and finds this stand-in, which the program has already loaded.
find_package(Vulkan REQUIRED)
add_library(faulty_loader SHARED faulty_loader.c)
set_target_properties(faulty_loader PROPERTIES OUTPUT_NAME vulkan SOVERSION 1)
target_include_directories(faulty_loader PRIVATE ${Vulkan_INCLUDE_DIRS})
target_compile_definitions(faulty_loader PRIVATE "REAL_LOADER=\"${Vulkan_LIBRARY}\"")
target_link_libraries(faulty_loader PRIVATE te_warnings m ${CMAKE_DL_LIBS})

add_executable(vulkan_faults faults.c)
target_link_libraries(vulkan_faults PRIVATE test_support faulty_loader)
te_test(vulkan_faults COMMAND vulkan_faults DEVICES vulkan)
