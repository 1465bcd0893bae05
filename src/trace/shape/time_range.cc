#include "trace/shape/time_range.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "base/fail.h"
#include "base/text.h"
#include "trace/rows/dates.h"

namespace kvsim::internal {
namespace {

constexpr Nanos kDay = Nanos{24} * 3600 * kSecond;

std::string LoggedDateText(const TraceLog& log, Nanos time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S",
                          absl::FromUnixNanos(log.date.value_or(0) + log.utc_offset + time),
                          absl::UTCTimeZone());
}

// The trace's time at `text`, which is in the log's zone unless it names one. A time of day is the
// next such after `from`, unless the one before is nearer to the times from `from` to `last`.
Nanos TimeOfDate(const TraceLog& log, const std::string& text, const char* flag, Nanos from,
                 Nanos last) {
  if (!log.date)
    Fail("%s %s needs dates, and the trace has none; give a time such as 90s", flag, text);
  DateParser parser;
  const std::optional<Nanos> of_day = parser.ParseInZone("1970-01-01 " + text, log.utc_offset);
  const std::optional<Nanos> date =
      of_day ? of_day
             : parser.ParseInZone(Contains(text, ':') ? text : text + " 00:00", log.utc_offset);
  if (!date) Fail(R"(%s must be like 90s, 14:05 or "2026-03-14 14:05", got "%s")", flag, text);
  const Nanos time = *date - *log.date;
  if (!of_day) return time;
  // "14:05" names a whole minute, so it does not lie before a trace that starts at 14:05:03.
  const Nanos earliest = from - 60 * kSecond + 1;
  const Nanos next = earliest + ((time - earliest) % kDay + kDay) % kDay;
  return from - (next - kDay) < next - last ? next - kDay : next;
}

}  // namespace

Trace CutToRange(const Trace& trace, const ShapeOptions& options) {
  if (!trace.has_times) Fail("--start and --end need times, and the trace has none");
  const Nanos last = std::ranges::max(trace.requests, {}, &Request::arrival).arrival;
  Nanos start = options.start;
  Nanos end = options.end.value_or(kNever);
  if (!options.start_date.empty()) {
    start = TimeOfDate(trace.log, options.start_date, "--start", 0, last);
  }
  if (!options.end_date.empty()) {
    end = TimeOfDate(trace.log, options.end_date, "--end", std::clamp<Nanos>(start, 0, last), last);
  }
  std::vector<RequestId> chosen;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    const Nanos arrival = trace.requests[id].arrival;
    if (start <= arrival && arrival < end) chosen.push_back(id);
  }
  if (!chosen.empty()) return SubTrace(trace, chosen);
  Fail("no request arrives from --start to --end; the trace runs from 0 to %g s%s",
       static_cast<double>(last) / kSecond,
       trace.log.date ? absl::StrFormat(", which is %s to %s", LoggedDateText(trace.log, 0),
                                        LoggedDateText(trace.log, last))
                      : "");
}

}  // namespace kvsim::internal
