te_suite(compiler compiler.c bundles.c script.c DEVICES cpu)
te_suite(hanging_compiler hanging_compiler.c script.c DEVICES cpu HEAVY)
te_suite(schedules schedules.c agendas.c element_sizes.c folds.c interiors.c layouts.c mirrors.c parts.c piles.c
         products.c realigned.c records.c relays.c segments.c series.c short_lines.c short_rows.c sorts.c stacks.c
         staggers.c strips.c windows.c wishes.c DEVICES cpu)
te_suite(convoys convoys.c DEVICES cpu)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  foreach(isa sse2 avx2)
    te_test(schedules_${isa} COMMAND test_schedules DEVICES cpu ENV TE_CPU_ISA=${isa})
  endforeach()
endif()
te_suite(narrow_products narrow_products.c DEVICES cpu)
if(TE_HAVE_MATRIX_UNITS)
  target_compile_definitions(test_narrow_products PRIVATE TE_HAVE_MATRIX_UNITS)
endif()

get_directory_property(programs BUILDSYSTEM_TARGETS)
list(JOIN programs "\n" programs)
file(WRITE "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cpu-only" "${programs}\n")
