# Builds within the project, or by itself against an installed restride.
cmake_minimum_required(VERSION 3.24)
project(restride_examples LANGUAGES CXX)

if(NOT TARGET restride::restride)
  find_package(restride REQUIRED)
endif()

enable_testing()
foreach(example IN ITEMS operators custom_operator graph)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE restride::restride)
  add_test(NAME example_${example} COMMAND ${example})
endforeach()
