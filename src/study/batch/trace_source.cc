#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "kvsim/batch.h"
#include "settings/table.h"

namespace kvsim {

using namespace internal;

std::shared_ptr<const Trace> TraceSource::For(const Settings& settings) {
  std::string reading;
  for (const Setting& row : ReadingSettings().rows) {
    if (!settings.Has(row.name)) continue;
    absl::StrAppendFormat(&reading, " --%s %s", row.name, settings.ToText(row.name));
  }
  if (const auto found = by_reading_.find(reading); found != by_reading_.end())
    return found->second;
  if (!by_reading_.empty() && (loaded_ || std::ranges::count(paths_, "-") > 0)) {
    Fail("this trace cannot be read a second time, with%s; give it as a file", reading);
  }
  return by_reading_[reading] = loaded_ ? loaded_ : LoadTrace(paths_, settings);
}

}  // namespace kvsim
