// Splits a command line into operands and flags. Knows nothing of what they mean.
#pragma once

#include <string>
#include <vector>

namespace kvsim::internal {

struct Flag {
  std::string name;  // without dashes
  bool takes_several = false;
  std::vector<std::string> values;
};

struct ParsedFlags {
  std::vector<std::string> operands;
  std::vector<Flag> flags;  // those given, in order of first mention
};

// Every flag takes a value. Throws Error.
ParsedFlags ParseFlags(std::vector<std::string> words, const std::vector<Flag>& known);

}  // namespace kvsim::internal
