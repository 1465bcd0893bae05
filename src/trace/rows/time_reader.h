#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/rows/dates.h"
#include "trace/rows/formats.h"
#include "trace/rows/record.h"

namespace kvsim::internal {

// Reads the times of one trace, and settles their unit.
class TimeReader {
 public:
  // `stated` is --time-unit.
  explicit TimeReader(std::optional<Nanos> stated) : stated_(stated) {}

  // In unit(), from an origin of the reader's choosing. Throws Error.
  double Read(const Value& value, const Format& format) {
    if (value.kind == Value::Kind::kText) return ReadText(value, format);
    if (value.column != column_ || dates_) SettleNumbers(value, format);
    if (value.kind == Value::Kind::kInteger) return FromOrigin(value.integer);
    return value.ToReal() - static_cast<double>(origin_);
  }

  // Another time of the same row, such as its end, if it can be read as the row's own time was.
  std::optional<double> ReadBeside(const Value& value);

  // The date of a time of 0, if times are dates; and the zone that they are written in.
  std::optional<Nanos> origin_date() const {
    return is_unix_ ? std::optional(origin_ * unit()) : std::nullopt;
  }
  Nanos utc_offset() const { return utc_offset_; }
  Nanos unit() const { return unit_.value_or(kMillisecond); }
  // Empty until a time has been read, or if there is nothing to say.
  const std::string& assumption() const { return assumption_; }
  const std::string& warning() const { return warning_; }

 private:
  double ReadText(const Value& value, const Format& format);
  void SettleNumbers(const Value& value, const Format& format);
  void Settle(const Value& value, Nanos unit, bool dates, double time);
  double FromOrigin(std::int64_t time) const {
    std::int64_t since = 0;
    return __builtin_sub_overflow(time, origin_, &since)
               ? static_cast<double>(time) - static_cast<double>(origin_)
               : static_cast<double>(since);
  }

  std::optional<Nanos> stated_;
  std::optional<Nanos> unit_;
  const Column* column_ = nullptr;  // of the last time
  bool dates_ = false;
  std::int64_t origin_ = 0;
  bool is_unix_ = false;
  Nanos utc_offset_ = 0;
  DateParser date_parser_;
  DateParser beside_parser_;
  std::string assumption_;
  std::string warning_;
};

}  // namespace kvsim::internal
