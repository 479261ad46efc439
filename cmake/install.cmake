include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/restride)
install(TARGETS restride EXPORT restride-targets)
install(DIRECTORY include/restride TYPE INCLUDE)
install(EXPORT restride-targets NAMESPACE restride:: DESTINATION ${package_dir})
write_basic_package_version_file(restride-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/restride-config.cmake ${PROJECT_BINARY_DIR}/restride-config-version.cmake
        DESTINATION ${package_dir})
