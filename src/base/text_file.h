#pragma once

#include <string>

#include "kvsim/units.h"

namespace kvsim::internal {

// The whole of a small UTF-8 file, less any byte-order mark. Throws Error, naming the file, if it
// cannot be read, is not text or is longer than `limit`.
std::string ReadTextFile(const std::string& path, Bytes limit = Bytes{16} << 20);

}  // namespace kvsim::internal
