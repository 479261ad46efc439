// Prints a case's floor, in seconds, for the Python benchmarks.

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "floor.hpp"

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: copy_floor BYTES LINES\n"
                 "Standard input has the numbers of that many cache lines, as rising uint32.\n";
    return 2;
  }
  std::vector<uint32_t> lines(std::stoull(argv[2]));
  std::cin.read(reinterpret_cast<char*>(lines.data()), std::ssize(lines) * 4);
  const double reading = lines.empty() ? 0 : restride::bench::read_floor(lines);
  std::cout << std::max(reading, restride::bench::copy_floor(std::stoull(argv[1]))) << '\n';
}
