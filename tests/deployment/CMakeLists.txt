te_suite(deployment shipped_cache.c system.c)

# These start te-info, and so are not among the programs that run-all takes to another machine.
add_executable(info_tests info.c)
target_link_libraries(info_tests PRIVATE test_support)
target_compile_definitions(info_tests PRIVATE TE_INFO="$<TARGET_FILE:te-info>")
add_dependencies(info_tests te-info)
te_test(info COMMAND info_tests)
