# The library's own objects are linked into this program, so that the linker can put inject.c between them.
find_package(OpenMP REQUIRED COMPONENTS C)
get_target_property(parts tensorexpr LINK_LIBRARIES)
te_suite(faults allocation.c files.c inject.c step.c LIBRARIES ${parts})
target_compile_definitions(test_faults PRIVATE
  $<$<BOOL:${TE_HAVE_SAFETENSORS}>:TE_HAVE_SAFETENSORS> $<$<BOOL:${TE_HAVE_DLPACK}>:TE_HAVE_DLPACK>)
foreach(name te_malloc te_calloc te_aligned_alloc te_strdup te_grow te_cpu_open)
  target_link_options(test_faults PRIVATE LINKER:--wrap=${name})
endforeach()

if(vulkan IN_LIST TE_TEST_DEVICES)
  target_sources(test_faults PRIVATE driver.c)
  target_link_options(test_faults PRIVATE LINKER:--wrap=te_vulkan_open,--wrap=te_vk_find_device_functions)
endif()
