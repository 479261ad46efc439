include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/restride)
install(TARGETS restride EXPORT restride-targets)
install(DIRECTORY include/restride TYPE INCLUDE)
install(EXPORT restride-targets NAMESPACE restride:: DESTINATION ${package_dir})
write_basic_package_version_file(restride-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/restride-config.cmake.in restride-config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/restride-config.cmake
              ${PROJECT_BINARY_DIR}/restride-config-version.cmake
        DESTINATION ${package_dir})

# restride.h includes DLPack's header, so one that was fetched goes with it.
cmake_path(IS_PREFIX CMAKE_BINARY_DIR ${RESTRIDE_DLPACK_INCLUDE_DIR} dlpack_was_fetched)
if(dlpack_was_fetched)
  install(DIRECTORY ${RESTRIDE_DLPACK_INCLUDE_DIR}/dlpack TYPE INCLUDE)
endif()

file(RELATIVE_PATH prefix_from_pkgconfig /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
if(NOT BUILD_SHARED_LIBS)
  list(TRANSFORM runtime_libraries PREPEND -l)
  string(JOIN " " runtime_flags ${runtime_libraries} -pthread)
  if(RESTRIDE_CUDA)
    string(APPEND runtime_flags " -L${CUDAToolkit_LIBRARY_DIR} -lcudart_static -ldl -lrt")
  endif()
endif()
configure_file(cmake/restride.pc.in restride.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/restride.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
