#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "settings/shell/words.h"

namespace kvsim::internal {

// What $((expression)) comes to, for + - * / % and brackets. Nothing if that cannot be known.
std::optional<std::int64_t> ShellArithmetic(std::string_view expression, ShellVariables& variables);

}  // namespace kvsim::internal
