// Numbers as people write and read them. A parser returns nothing for text that it does not
// understand or that is out of range; its caller knows where the text came from.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kvsim/units.h"

namespace kvsim::internal {

// A finite number.
std::optional<double> ParseReal(std::string_view text);
// "0.15" or "15%".
std::optional<double> ParseShare(std::string_view text);
// A whole number, with vLLM's suffixes: "32k" is 32,000 and "32K" is 32,768; likewise m, g and t.
std::optional<std::int64_t> ParseCount(std::string_view text);
// "20GiB", "20Gi", "1.5 tb", or whatever ParseCount takes, as bytes.
std::optional<Bytes> ParseSize(std::string_view text);
// "50ms", "1h30m", or a number of seconds.
std::optional<Nanos> ParseDuration(std::string_view text);

// "1,234,567"
std::string FormatCount(std::int64_t count);
// "1 request", "2,000 requests"
std::string FormatCount(std::int64_t count, std::string_view noun);
// "512 B", "1.56 GiB"
std::string FormatBytes(double bytes);
// "850 ms", "12.3 s", "59.0 min"
std::string FormatDuration(double nanos);
// "12.3%" for 0.123
std::string FormatPercent(double fraction);

// The shortest text that parses back to the same value.
std::string ExactReal(double value);
std::string ExactDuration(Nanos nanos);

// The largest binary unit that is at most `bytes`, for showing several sizes in one unit.
struct ByteUnit {
  std::string_view name;
  double bytes = 1;
};
ByteUnit UnitFor(double bytes);

}  // namespace kvsim::internal
