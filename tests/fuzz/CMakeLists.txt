add_executable(onnx_fuzzer onnx_fuzzer.cpp)
target_link_libraries(onnx_fuzzer PRIVATE restride restride_internal)
target_link_options(onnx_fuzzer PRIVATE -fsanitize=fuzzer)

# The kernels have tests of their own between guard pages, and take Clang ten minutes to instrument.
file(GLOB kernels ${PROJECT_SOURCE_DIR}/src/kernels/cpu/*.cpp)
set_source_files_properties(${kernels} TARGET_DIRECTORY restride
                            PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
