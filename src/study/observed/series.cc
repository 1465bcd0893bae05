#include "study/observed/series.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"

namespace kvsim::internal {

std::vector<Series> ReadSeries(const std::string& file, std::string_view text, Nanos utc_offset) {
  const bool is_json = Trimmed(text).starts_with('{') || Trimmed(text).starts_with('[');
  std::vector<Series> all =
      is_json ? ReadPrometheusJson(file, text) : ReadGrafanaCsv(file, text, utc_offset);
  for (Series& series : all) {
    std::vector<Sample>& samples = series.samples;
    std::ranges::stable_sort(samples, {}, &Sample::date);
    samples.erase(std::ranges::unique(samples, {}, &Sample::date).begin(), samples.end());
  }
  return all;
}

Nanos DateFromSeconds(double seconds) {
  constexpr double kYear2100 = 4.1e9;
  const bool is_time = seconds >= 0 && seconds < kYear2100;  // false for NaN
  if (!is_time) Fail("%g is not a time since 1970", seconds);
  return std::llround(seconds * 1e3) * kMillisecond;
}

}  // namespace kvsim::internal
