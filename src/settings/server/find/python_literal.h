#pragma once

#include <string_view>

#include "kvsim/json.h"

namespace kvsim::internal {

// Reads the start of `text` as Python prints a value: a dict, a list, a string, a number, or
// Class(key=value, ...), which becomes an object. What is none of those is kept as text. Throws
// Error if it is cut short or nested too deep.
Json ParsePythonLiteral(std::string_view text);

// The same for "key=value, ..." up to the end of `text`, or as far as that can be read.
Json ParsePythonKeywords(std::string_view text);

}  // namespace kvsim::internal
