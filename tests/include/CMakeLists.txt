enable_language(CXX)
add_library(oldest_languages OBJECT from_c11.c from_cpp.cpp)
set_target_properties(oldest_languages PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF CXX_STANDARD 11)
target_include_directories(oldest_languages PRIVATE ..)
target_link_libraries(oldest_languages PRIVATE tensorexpr te_warnings)
te_suite(macros macros.c LIBRARIES oldest_languages)

# te_refused(<name> <language> <operand> <compiler>) passes if operand.c compiles with a number, and not with this.
add_library(sound_operand OBJECT operand.c)
target_link_libraries(sound_operand PRIVATE tensorexpr te_warnings)

function(te_refused name language operand)
  add_test(NAME ${name} COMMAND sh -c [["$@" -DOPERAND=1 && ! "$@" "-DOPERAND=$0" 2>/dev/null]] "${operand}"
    ${ARGN} -fsyntax-only -w -x ${language} "-I${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}/operand.c")
  set_tests_properties(${name} PROPERTIES LABELS cpu)
endfunction()

te_refused(c_refuses_a_string c [["1"]] ${CMAKE_C_COMPILER})
te_refused(c_refuses_an_array c "(float *)0" ${CMAKE_C_COMPILER})
te_refused(cpp_refuses_a_string c++ [["1"]] ${CMAKE_CXX_COMPILER})
te_refused(cpp_refuses_an_array c++ "(float *)0" ${CMAKE_CXX_COMPILER})
