#include "trace/rows/dates.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <ctime>

#include "absl/strings/ascii.h"
#include "base/fail.h"

namespace kvsim::internal {
namespace {

constexpr auto kDayPatterns = std::to_array<const char*>(
    {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%m-%d-%Y", "%d-%m-%Y",
     "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%m/%d/%y", "%d/%m/%y",
     "%d.%m.%y", "%d-%b-%y"});

constexpr auto kClockPatterns = std::to_array<const char*>(
    {"%H:%M", "%H:%M %z", "%H:%M UTC", "%H:%M GMT", "%I:%M %p", "%I:%M %p %z"});

struct Day {
  Nanos start = 0;
  const char* rest = nullptr;
};

std::optional<Day> ParseDay(const std::string& text, const char* pattern) {
  namespace chrono = std::chrono;
  std::tm parts{};
  const char* rest = strptime(text.c_str(), pattern, &parts);
  if (rest == nullptr || absl::ascii_isdigit(*rest)) return std::nullopt;
  const chrono::year_month_day date =
      chrono::year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
  if (!date.ok() || date.year() < chrono::year(1900) || date.year() > chrono::year(2150)) {
    return std::nullopt;
  }
  while (*rest == 'T' || *rest == ' ' || *rest == ',' || *rest == ':' || *rest == '@') ++rest;
  return Day{chrono::nanoseconds(chrono::sys_days(date).time_since_epoch()).count(), rest};
}

struct TimeOfDay {
  Nanos written = 0;
  std::optional<Nanos> utc_offset;
};

std::optional<TimeOfDay> ParseClock(const char* text) {
  for (const char* const pattern : kClockPatterns) {
    std::tm parts{};
    const char* const rest = strptime(text, pattern, &parts);
    if (rest == nullptr || *rest != '\0') continue;
    TimeOfDay time{.written = (parts.tm_hour * Nanos{60} + parts.tm_min) * 60 * kSecond};
    const std::string_view form = pattern;
    if (!form.ends_with("%M") && !form.ends_with("%p")) {
      time.utc_offset = parts.tm_gmtoff * kSecond;
    }
    return time;
  }
  return std::nullopt;
}

// Takes ":SS" or ":SS.fraction" off the start of `text`, if it is there. Python's logs write a
// comma before the fraction.
Nanos TakeSeconds(std::string_view& text) {
  if (text.size() < 3 || text[0] != ':' || !absl::ascii_isdigit(text[1])) return 0;
  std::array<char, 32> digits{};
  const std::size_t size = text.copy(digits.data(), digits.size(), 1);
  if (digits[2] == ',') digits[2] = '.';
  double seconds = 0;
  const char* const end =
      std::from_chars(digits.data(), digits.data() + size, seconds, std::chars_format::fixed).ptr;
  if (seconds >= 61 || end < digits.data() + 2) return 0;
  text.remove_prefix(1 + (end - digits.data()));
  return std::llrint(seconds * kSecond);
}

}  // namespace

std::optional<Nanos> DateParser::Parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon + 3 > text.size()) return std::nullopt;
  const std::string_view before = text.substr(0, colon + 3);
  std::string_view after = text.substr(colon + 3);
  const Nanos seconds = TakeSeconds(after);
  if (before != before_seconds_ || after != after_seconds_) {
    minute_ = ParseMinute(before, after);
    before_seconds_ = before;
    after_seconds_ = after;
  }
  return minute_ ? std::optional(*minute_ + seconds) : std::nullopt;
}

std::optional<Nanos> DateParser::ParseMinute(std::string_view before, std::string_view after) {
  const std::string text = std::string(before).append(after);
  std::optional<Day> day = pattern_ == nullptr ? std::nullopt : ParseDay(text, pattern_);
  if (!day) {
    for (const char* pattern : kDayPatterns) {
      const std::optional<Day> reading = ParseDay(text, pattern);
      if (!reading) continue;
      if (day) {
        doubtful_day_ = day->start;
        break;
      }
      day = reading;
      pattern_ = pattern;
    }
  }
  if (!day) return std::nullopt;
  // Within one day the order does not matter, since only differences of times do.
  if (doubtful_day_ && day->start != *doubtful_day_) {
    Fail("cannot tell day from month in dates like \"%s\"; write them as YYYY-MM-DD", before);
  }
  const std::optional<TimeOfDay> clock = ParseClock(day->rest);
  if (!clock) return std::nullopt;
  utc_offset_ = clock->utc_offset;
  return day->start + clock->written - utc_offset_.value_or(0);
}

}  // namespace kvsim::internal
