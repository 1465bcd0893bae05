// What a row says of its tokens and of how it ended, in each source's own way of counting.
#pragma once

#include <cstdint>
#include <optional>

#include "kvsim/units.h"
#include "trace/rows/record.h"

namespace kvsim::internal {

struct RowUsage {
  std::optional<Tokens> prompt;  // all of it, cached or not
  std::optional<Tokens> output;  // reasoning included
  std::optional<Tokens> cached;
  bool has_reasoning = false;
  bool added_cached_input = false;  // to a count that left it out
};

// Throws Error.
RowUsage UsageOf(Record& record);

enum class RowEnding : std::uint8_t {
  kServed,
  kFailed,     // perhaps after much work
  kNotServed,  // refused, or answered by a gateway's own cache
};

RowEnding EndingOf(const Record& record);

}  // namespace kvsim::internal
