# Installs the library, its headers, the CMake package and the pkg-config file. The installed tree can be moved.
include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tensorexpr")
install(TARGETS tensorexpr EXPORT tensorexpr INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/tensorexpr" TYPE INCLUDE)
install(EXPORT tensorexpr NAMESPACE tensorexpr:: FILE tensorexprConfig.cmake DESTINATION "${package_dir}")
write_basic_package_version_file("${PROJECT_BINARY_DIR}/tensorexprConfigVersion.cmake" COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/tensorexprConfigVersion.cmake" DESTINATION "${package_dir}")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file("${CMAKE_CURRENT_LIST_DIR}/tensorexpr.pc.in" tensorexpr.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tensorexpr.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
