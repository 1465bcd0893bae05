#pragma once

#include <string_view>

#include "trace/json_keys.h"
#include "trace/record.h"

namespace kvsim {

// Reads a JSON object that holds only whole numbers from 0 and lists of them, as the rows of a
// Mooncake trace do. Parsing is much of a replay's time, and this takes a third of simdjson's.
// Returns false for any other text, valid or not, and `record` is then to be cleared.
// REQUIRES: `text` comes from Lines, which ends it with a line ending or a zero.
bool ReadNumericRow(std::string_view text, JsonKey& keys, Record& record);

}  // namespace kvsim
