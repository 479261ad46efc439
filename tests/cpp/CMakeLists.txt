find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(restride_tests ${sources})
target_link_libraries(restride_tests PRIVATE restride restride_internal GTest::gmock_main)
add_test(NAME restride_tests COMMAND restride_tests --gtest_brief=1)
