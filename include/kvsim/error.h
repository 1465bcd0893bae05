#pragma once

#include <stdexcept>

namespace kvsim {

// Bad usage, bad input or a failed write: something that the user can put right. The message says
// how. For a fault in a file it reads "FILE:LINE: cause". The command exits with status 2.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kvsim
