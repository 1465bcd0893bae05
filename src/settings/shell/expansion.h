#pragma once

#include <optional>
#include <string_view>

#include "settings/shell/words.h"

namespace kvsim::internal {

struct Expansion {
  Words words;
  bool is_split = false;  // a blank within a word was in quotes, and stays
};

// Reads what follows a '$' from the start of `text`: NAME, {NAME}, {NAME:-DEFAULT} and the like,
// ((ARITHMETIC)) or (COMMAND). Of commands, only `seq` and `cat` of a here-document are known.
Expansion TakeExpansion(std::string_view& text, ShellVariables& variables);

// Reads "((i = 0; i < N; i++))" as the words "i in 0 1 ...". No words if it counts otherwise.
Words TakeCountedLoop(std::string_view& text, ShellVariables& variables);

// The numbers from `first` to `last`. Nothing if they are too many to be a list of servers.
std::optional<Words> NumbersBetween(std::string_view first, std::string_view last);

}  // namespace kvsim::internal
