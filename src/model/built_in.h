// The models that kvsim knows by name.
#pragma once

#include <optional>
#include <string>

#include "kvsim/layout.h"

namespace kvsim::internal {

// The built-in that a name, a Hub id or a folder's name stands for, in its quantised form if the
// name has one: "RedHatAI/Meta-Llama-3.1-8B-Instruct-FP8" is llama-3.1-8b with 8-bit weights.
std::optional<Layout> FindBuiltIn(const std::string& model);

// "; did you mean ...?", with a built-in of the same size, or "".
std::string BuiltInHint(const std::string& model);

}  // namespace kvsim::internal
