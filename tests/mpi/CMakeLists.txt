# The program is not named test_*, since it needs mpirun. Its two ranks talk over loopback alone.
if(NOT TARGET tensorexpr_mpi)
  return()
endif()
find_package(MPI REQUIRED COMPONENTS C)
add_executable(mpi_ranks collectives.c training.c ranks.c)
target_link_libraries(mpi_ranks PRIVATE test_support tensorexpr::mpi)
te_test(mpi
  COMMAND "${MPIEXEC_EXECUTABLE}" -n 2 $<TARGET_FILE:mpi_ranks>
  ENV OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe OMPI_MCA_hwloc_base_binding_policy=none
      OMPI_MCA_plm_rsh_agent=false OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
      OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1 HWLOC_COMPONENTS=-gl,-opencl
      MPIEXEC_TIMEOUT=600 LSAN_OPTIONS=detect_leaks=0)
