find_package(OpenMP REQUIRED COMPONENTS C)

# What te-bench and the peers in C++ share: the workloads, their data and the protocol of compare.py.
file(GLOB workloads CONFIGURE_DEPENDS workloads/*.c)
add_library(bench_problems STATIC problem.c subject.c ../examples/gpt_model.c ${workloads})
target_include_directories(bench_problems PUBLIC . PRIVATE ../examples)
target_compile_definitions(bench_problems PUBLIC _GNU_SOURCE)
target_link_libraries(bench_problems PUBLIC tensorexpr::tensorexpr te_warnings OpenMP::OpenMP_C m)

add_executable(te-bench main.c ours.c ceiling.c timing.c report.c)
target_link_libraries(te-bench PRIVATE bench_problems)
add_executable(te-bench-planning planning.c)
target_link_libraries(te-bench-planning PRIVATE tensorexpr::tensorexpr te_warnings m)
target_compile_definitions(te-bench-planning PRIVATE _GNU_SOURCE)
set_source_files_properties(ceiling.c PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")

# `cmake --install <build> --component bench --prefix <folder>` makes a folder that runs on another machine.
set_target_properties(te-bench PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS te-bench tensorexpr DESTINATION . COMPONENT bench EXCLUDE_FROM_ALL)
install(DIRECTORY ./ DESTINATION . COMPONENT bench EXCLUDE_FROM_ALL USE_SOURCE_PERMISSIONS
        FILES_MATCHING PATTERN "*.py" PATTERN workloads EXCLUDE PATTERN ggml EXCLUDE PATTERN __pycache__ EXCLUDE)

# bench_peer(<name> <pkg-config module>) declares te-bench-<name>, which is built only when asked for by name.
function(bench_peer name module)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  if(NOT ${name}_FOUND)
    return()
  endif()
  add_executable(te-bench-${name} EXCLUDE_FROM_ALL peers/native.c peers/${name}.cpp)
  target_compile_options(te-bench-${name} PRIVATE -O3 -march=native)
  target_link_libraries(te-bench-${name} PRIVATE bench_problems PkgConfig::${name} OpenMP::OpenMP_CXX)
endfunction()

# te-bench-ggml likewise. ggml's own CMake package would demand its other back ends' libraries too.
function(bench_ggml_peer)
  set(TE_GGML_ROOT "${PROJECT_SOURCE_DIR}/build/ggml" CACHE PATH "The prefix of a ggml with Vulkan, for the benchmark")
  find_path(ggml_headers ggml-vulkan.h HINTS "${TE_GGML_ROOT}/include" NO_CACHE)
  find_library(ggml_base ggml-base HINTS "${TE_GGML_ROOT}/lib" NO_CACHE)
  find_library(ggml_vulkan ggml-vulkan HINTS "${TE_GGML_ROOT}/lib" NO_CACHE)
  if(NOT (ggml_headers AND ggml_base AND ggml_vulkan))
    return()
  endif()
  add_executable(te-bench-ggml EXCLUDE_FROM_ALL peers/ggml/main.cpp peers/ggml/program.cpp peers/ggml/formulas.cpp)
  target_include_directories(te-bench-ggml SYSTEM PRIVATE ${ggml_headers})
  target_link_libraries(te-bench-ggml PRIVATE bench_problems ${ggml_vulkan} ${ggml_base} OpenMP::OpenMP_CXX)
  set_target_properties(te-bench-ggml PROPERTIES INSTALL_RPATH "$ORIGIN")
  install(TARGETS te-bench-ggml DESTINATION . COMPONENT bench-ggml EXCLUDE_FROM_ALL)
  install(CODE "file(INSTALL \"${ggml_base}\" \"${ggml_vulkan}\"
                     DESTINATION \"\${CMAKE_INSTALL_PREFIX}\" FOLLOW_SYMLINK_CHAIN)"
          COMPONENT bench-ggml EXCLUDE_FROM_ALL)
endfunction()

include(CheckLanguage)
check_language(CXX)
find_package(PkgConfig)
if(CMAKE_CXX_COMPILER AND PKG_CONFIG_FOUND)
  enable_language(CXX)
  find_package(OpenMP REQUIRED COMPONENTS CXX)
  bench_peer(eigen eigen3)
  bench_peer(openblas openblas)
  bench_ggml_peer()
endif()
