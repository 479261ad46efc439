find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(restride_tests ${sources})
set_target_properties(restride_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 9)
target_link_libraries(restride_tests PRIVATE restride restride_internal GTest::gmock_main)
# The index loops are all that runs for long here, and -O3 doubles the time to compile.
target_compile_options(restride_tests PRIVATE -O1)
add_test(NAME restride_tests COMMAND restride_tests --gtest_brief=1)
