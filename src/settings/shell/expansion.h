#pragma once

#include <string_view>

#include "settings/shell/words.h"

namespace kvsim::internal {

// Reads what follows a '$' from the start of `text`: NAME, {NAME}, {NAME:-DEFAULT} and the like,
// ((ARITHMETIC)) or (COMMAND). The script is taken to have no arguments and an empty environment.
Words TakeExpansion(std::string_view& text, ShellVariables& variables);

}  // namespace kvsim::internal
