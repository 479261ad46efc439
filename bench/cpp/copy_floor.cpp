// Prints the copy floor of a number of bytes, in seconds, for the Python race.

#include <iostream>
#include <string>

#include "floor.hpp"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: copy_floor BYTES\n";
    return 2;
  }
  std::cout << restride::bench::copy_floor(std::stoull(argv[1])) << '\n';
}
