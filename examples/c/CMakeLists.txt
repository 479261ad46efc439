# Builds within the project, or by itself against an installed restride.
cmake_minimum_required(VERSION 3.24)
project(restride_c_example LANGUAGES C)

if(NOT TARGET restride::restride)
  find_package(restride REQUIRED)
endif()

enable_testing()
add_executable(chain chain.c)
target_link_libraries(chain PRIVATE restride::restride)
add_test(NAME example_chain COMMAND chain)
