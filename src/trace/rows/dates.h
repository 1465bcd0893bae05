#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kvsim/units.h"

namespace kvsim::internal {

// Reads the dates of one trace. A date without a zone is taken as UTC.
class DateParser {
 public:
  // Nanoseconds since 1970, if `text` is a date and a time of day. Throws Error if the order of day
  // and month is in doubt and matters.
  std::optional<Nanos> Parse(std::string_view text);

  // The same, but a date without a zone is `zone` ahead of UTC.
  std::optional<Nanos> ParseInZone(std::string_view text, Nanos zone) {
    const std::optional<Nanos> date = Parse(text);
    return date && !utc_offset_ ? *date - zone : date;
  }

  // Of the date last read, if it names its zone.
  std::optional<Nanos> utc_offset() const { return utc_offset_; }

 private:
  // The library reads all but the seconds, and only when that changes.
  std::optional<Nanos> ParseMinute(std::string_view before, std::string_view after);

  std::string before_seconds_;
  std::string after_seconds_;
  std::optional<Nanos> minute_;
  std::optional<Nanos> utc_offset_;

  const char* pattern_ = nullptr;      // of the last date
  std::optional<Nanos> doubtful_day_;  // the first date, if it can be read in two ways
};

}  // namespace kvsim::internal
