#pragma once

#include <cstdlib>
#include <iostream>

namespace kvsim::internal {

inline void Require(bool holds, const char* rule) {
  if (holds) return;
  std::cerr << "broken: " << rule << '\n';
  std::abort();
}

}  // namespace kvsim::internal
