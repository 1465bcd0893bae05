#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kvsim::internal {

struct ShellFunction {
  std::string name;
  std::string body;
};

// Reads "NAME() { ... }" or "function NAME { ... }", if `text` starts with one. Throws Error.
std::optional<ShellFunction> TakeShellFunction(std::string_view& text);

}  // namespace kvsim::internal
