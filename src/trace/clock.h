#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "trace/dates.h"
#include "trace/formats.h"
#include "trace/record.h"

namespace kvsim {

// Reads the times of one trace, and settles their unit.
class Clock {
 public:
  // `stated` is --time-unit.
  explicit Clock(std::optional<Nanos> stated) : stated_(stated) {}

  // In unit(), from an origin of the clock's choosing. Throws Error.
  double Read(const Value& value, const Format& format);

  Nanos unit() const { return unit_.value_or(kMillisecond); }
  // Empty until a time has been read, or if there is nothing to say.
  const std::string& assumption() const { return assumption_; }
  const std::string& warning() const { return warning_; }

 private:
  double ReadText(const Value& value, const Format& format);
  void SettleNumbers(const Value& value, double time, const Format& format);
  void Settle(const Value& value, Nanos unit, bool dates, std::string_view meaning);
  double FromOrigin(std::int64_t time);

  std::optional<Nanos> stated_;
  std::optional<Nanos> unit_;
  const Column* column_ = nullptr;  // of the last time
  bool dates_ = false;
  std::optional<std::int64_t> origin_;
  DateParser date_parser_;
  std::string assumption_;
  std::string warning_;
};

}  // namespace kvsim
