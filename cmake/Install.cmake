# Installs the library, its headers, the CMake package and the pkg-config file. The installed tree can be moved.
include(CMakePackageConfigHelpers)

set(dependencies "")
if(TE_STATIC)
  get_target_property(dependencies tensorexpr INTERFACE_LINK_LIBRARIES)
  list(JOIN dependencies " " dependencies)
endif()

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensorexpr")
install(TARGETS tensorexpr EXPORT tensorexpr INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/tensorexpr" TYPE INCLUDE)
install(EXPORT tensorexpr NAMESPACE tensorexpr:: FILE tensorexprConfig.cmake DESTINATION "${package_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/tensorexprConfigVersion.cmake" COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/tensorexprConfigVersion.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/tensorexpr.pc.in" tensorexpr.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tensorexpr.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# `cpack` in a build folder makes a .deb. The CPU back end needs a C compiler at run time.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The tensorexpr maintainers")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang, libc6-dev")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libvulkan1)
  file(WRITE "${PROJECT_BINARY_DIR}/triggers" "activate-noawait ldconfig\n")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_BINARY_DIR}/triggers")
  include(CPack)
endif()
