#include "trace/clock.h"

#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/quantity.h"
#include "trace/text.h"

namespace kvsim {
namespace {

// The unit in which `time` is a Unix time from 2014 to 2065, if there is one.
std::optional<Nanos> EpochUnit(double time) {
  for (const Nanos unit : {kSecond, kMillisecond, Nanos{1000}, Nanos{1}}) {
    const double nanos = time * static_cast<double>(unit);
    if (nanos >= 1.4e18 && nanos < 3e18) return unit;
  }
  return std::nullopt;
}

std::string TimeUnitName(Nanos unit) {
  if (unit == kSecond) return "seconds";
  if (unit == kMillisecond) return "milliseconds";
  if (unit == 1000) return "microseconds";
  return unit == 1 ? "nanoseconds" : "units of " + ExactDuration(unit);
}

}  // namespace

double Clock::Read(const Value& value, const Format& format) {
  if (value.kind == Value::Kind::kText) return ReadText(value, format);
  const double time = value.ToReal();
  SettleNumbers(value, time, format);
  if (value.kind == Value::Kind::kInteger) return FromOrigin(value.integer);
  return time - static_cast<double>(origin_.emplace(origin_.value_or(0)));
}

double Clock::ReadText(const Value& value, const Format& format) {
  const std::string_view text = Trimmed(value.text);
  if (const std::optional<Nanos> date = date_parser_.Parse(text)) {
    if (!dates_) Settle(value, 1, /*dates=*/true, "dates");
    return FromOrigin(*date);
  }
  Value number{.column = value.column, .kind = Value::Kind::kReal};
  if (const std::optional<double> real = RealNumber(text)) {
    number.real = *real;
  } else {
    value.Reject("a number, or a date and time like 2024-05-10 14:30:00");
  }
  // Only a time in nanoseconds has more digits than a double holds.
  if (const auto whole = std::abs(number.real) > 0x1p53 ? WholeNumber(text) : std::nullopt) {
    number.kind = Value::Kind::kInteger;
    number.integer = *whole;
  }
  return Read(number, format);
}

void Clock::SettleNumbers(const Value& value, double time, const Format& format) {
  if (value.column == column_ && !dates_) return;
  const std::optional<Nanos> named = value.column->unit;
  const std::optional<Nanos> epoch = EpochUnit(time);
  std::optional<Nanos> unit = stated_;
  if (!unit) unit = epoch && (!named || format.epoch_tells_unit) ? epoch : named;
  if (!unit) {
    Fail("nothing tells the unit of %s (%s); give --time-unit s, ms, us or ns", value.column->name,
         value.ToText());
  }
  if (!stated_ && epoch && epoch != unit) {
    warning_ = absl::StrFormat("%s is read as %s, but looks like Unix time in %s; see --time-unit",
                               value.column->name, TimeUnitName(*unit), TimeUnitName(*epoch));
  }
  Settle(value, *unit, /*dates=*/false, TimeUnitName(*unit));
}

void Clock::Settle(const Value& value, Nanos unit, bool dates, std::string_view meaning) {
  if (!unit_) {
    assumption_ = absl::StrFormat("%s is read as %s", value.column->name, meaning);
  } else if (unit != unit_ || dates != dates_) {
    Fail("%s here holds %s, but before, %s", value.column->name, meaning, assumption_);
  }
  unit_ = unit;
  dates_ = dates;
  column_ = value.column;
}

// Times that a double holds exactly are left as they are, and so are the fractions beside them.
double Clock::FromOrigin(std::int64_t time) {
  constexpr std::int64_t kExact = std::int64_t{1} << 53;
  if (!origin_) origin_ = time / kExact == 0 ? 0 : time / 1024 * 1024;
  std::int64_t since = 0;
  if (__builtin_sub_overflow(time, *origin_, &since)) Fail("the time %d is out of range", time);
  return static_cast<double>(since);
}

}  // namespace kvsim
