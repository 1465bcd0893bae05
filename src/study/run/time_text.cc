#include "study/run/time_text.h"

#include "absl/time/time.h"
#include "base/quantity.h"

namespace kvsim::internal {
namespace {

std::string InLogsZone(const char* format, Nanos date, Nanos utc_offset) {
  return absl::FormatTime(format, absl::FromUnixNanos(date),
                          absl::FixedTimeZone(static_cast<int>(utc_offset / kSecond)));
}

}  // namespace

std::string TimeText(const Trace& trace, Nanos time) {
  const TraceLog& log = trace.log;
  if (!log.date) return FormatDuration(static_cast<double>(time));
  const Nanos date = *log.date + time;
  const bool is_first_day =
      InLogsZone("%F", date, log.utc_offset) == InLogsZone("%F", *log.date, log.utc_offset);
  return InLogsZone(is_first_day ? "%T" : "%F %T", date, log.utc_offset);
}

std::string DateText(Nanos date, Nanos utc_offset) {
  return InLogsZone("%F %T %Ez", date, utc_offset);
}

}  // namespace kvsim::internal
