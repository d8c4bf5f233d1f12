find_package(OpenMP REQUIRED COMPONENTS C)
target_link_libraries(te_backend_cpu PRIVATE OpenMP::OpenMP_C)
target_link_libraries(tensorexpr PRIVATE OpenMP::OpenMP_C ${CMAKE_DL_LIBS})
# OpenMP's threads outlive dlclose, so the code they run must too.
target_link_options(tensorexpr PRIVATE LINKER:-z,nodelete)

# te_optimized(<target> <sources> <flag>...) builds some of routines/, which rely on the optimizer in every build type.
function(te_optimized target sources)
  list(TRANSFORM sources REPLACE ".+" "backend_cpu/routines/\\0.c")
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE .)
  target_compile_options(${target} PRIVATE -O2 -g0 -fopenmp-simd -ffp-contract=fast -fwrapv -fno-trapping-math
                                           -fno-sanitize=undefined ${ARGN}
                                           $<$<C_COMPILER_ID:Clang>:-Wno-pass-failed>)
  # Tracking the scopes of their sums would double the time to compile.
  if(CMAKE_C_FLAGS MATCHES "-fsanitize=[^ ]*address")
    target_compile_options(${target} PRIVATE -fno-sanitize-address-use-after-scope)
  endif()
  target_link_libraries(${target} PRIVATE te_warnings)
  target_link_libraries(tensorexpr PRIVATE $<BUILD_LOCAL_INTERFACE:${target}>)
endfunction()

# te_routines(<isa> <register bytes> <registers> <flag>...) builds those of each element type.
function(te_routines isa bytes registers)
  # The name of an element, its C type, and its routines.
  foreach(row "i8;int8_t;copy" "i16;int16_t;copy" "i32;int32_t;copy;multiply;merge;keys"
              "i64;int64_t;copy;multiply;merge;keys;rank" "f32;float;multiply;merge;keys"
              "f64;double;multiply;merge;keys")
    list(POP_FRONT row name element)
    set(target te_routines_${isa}_${name})
    te_optimized(${target} "${row}" ${ARGN})
    target_compile_definitions(${target} PRIVATE TE_SUFFIX=${isa}_${name} TE_ELEMENT=${element}
                                                 TE_VECTOR_BYTES=${bytes} TE_REGISTERS=${registers})
  endforeach()
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  te_routines(base 16 16)
  te_routines(avx2 32 16 -mavx2 -mfma -mtune=haswell)
  set(avx512 -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma -mtune=skylake-avx512 -mprefer-vector-width=512)
  te_routines(avx512 64 32 ${avx512})
  include(CheckCSourceCompiles)
  # An assembler that knows AMX knows the older instructions for dot products too.
  check_c_source_compiles("int main(void) { __asm__(\"tilerelease\"); }" TE_HAVE_MATRIX_UNITS)
  if(TE_HAVE_MATRIX_UNITS)
    te_optimized(te_routines_matrix_units "narrow;amx;dots" ${avx512})
    target_compile_definitions(te_backend_cpu PRIVATE TE_HAVE_MATRIX_UNITS)
  endif()
else()
  te_routines(base 16 32)
endif()
