#include "trace/rows/time_reader.h"

#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"

namespace kvsim::internal {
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
  return unit == 1 ? "nanoseconds" : absl::StrFormat("units of %s", ExactDuration(unit));
}

}  // namespace

double TimeReader::ReadText(const Value& value, const Format& format) {
  const std::string_view text = Trimmed(value.text);
  if (const std::optional<Nanos> date = date_parser_.Parse(text)) {
    if (!dates_) Settle(value, 1, /*dates=*/true, static_cast<double>(*date));
    return FromOrigin(*date);
  }
  Value number{{.column = value.column, .kind = Value::Kind::kReal}};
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

std::optional<double> TimeReader::ReadBeside(const Value& value) {
  const bool is_text = value.kind == Value::Kind::kText;
  if (dates_) {
    const std::optional<Nanos> date =
        is_text ? beside_parser_.Parse(Trimmed(value.text)) : std::nullopt;
    return date ? std::optional(FromOrigin(*date)) : std::nullopt;
  }
  if (value.column->names_unit && value.column->unit != unit_) return std::nullopt;
  if (value.kind == Value::Kind::kInteger) return FromOrigin(value.integer);
  if (const auto whole = is_text ? WholeNumber(value.text) : std::nullopt)
    return FromOrigin(*whole);
  const std::optional<double> real = value.ToRealIfNumber();
  return real ? std::optional(*real - static_cast<double>(origin_)) : std::nullopt;
}

void TimeReader::SettleNumbers(const Value& value, const Format& format) {
  const double time = value.ToReal();
  const std::optional<Nanos> named = value.column->unit;
  const std::optional<Nanos> epoch = EpochUnit(time);
  std::optional<Nanos> unit = stated_;
  if (!unit)
    unit =
        epoch && (!named || (format.has_unix_times && !value.column->names_unit)) ? epoch : named;
  if (!unit) {
    Fail("nothing tells the unit of %s (%s); give --time-unit s, ms, us or ns", value.column->name,
         value.ToText());
  }
  // A time that counts from the start of a run may be as large as a Unix time in a coarser unit.
  if (!stated_ && epoch && epoch != unit && !unit_ && *unit >= kMillisecond) {
    warning_ = absl::StrFormat("%s is read as %s, but looks like Unix time in %s; see --time-unit",
                               value.column->name, TimeUnitName(*unit), TimeUnitName(*epoch));
  }
  Settle(value, *unit, /*dates=*/false, time);
}

void TimeReader::Settle(const Value& value, Nanos unit, bool dates, double time) {
  const std::string meaning = dates ? "dates" : TimeUnitName(unit);
  if (!unit_) {
    // Times that a double holds exactly are left as they are, and so are fractions beside them.
    if (time > 0x1p53 && time < 0x1p63) origin_ = static_cast<std::int64_t>(time);
    is_unix_ = (dates && time > 0) || EpochUnit(time) == unit;
    utc_offset_ = date_parser_.utc_offset().value_or(0);
    assumption_ = absl::StrFormat("%s is read as %s", value.column->name, meaning);
  } else if (unit != unit_ || dates != dates_) {
    Fail("%s here holds %s, but before, %s", value.column->name, meaning, assumption_);
  }
  if (is_unix_ && !dates && value.column != column_ && !EpochUnit(time)) {
    Fail("%s here is no Unix time, but the times before it are", value.column->name);
  }
  unit_ = unit;
  dates_ = dates;
  column_ = value.column;
}

}  // namespace kvsim::internal
