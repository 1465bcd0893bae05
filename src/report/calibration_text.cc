#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"

namespace kvsim {

using namespace internal;

std::string CalibrationReport(const Json& result) {
  const auto time = [](const Json& millis) {
    return FormatDuration(millis.get<double>() * kMillisecond);
  };
  const auto error = [](const Json& metric) {
    return absl::StrFormat("%+.1f%%", 100 * metric.value("mean_error", 0.0));
  };
  TextTable table;
  table.Add({"Mean", "Measured", "Fitted", "Error", "Error before", "Typical request's error"});
  for (const auto& [label, key] :
       {std::pair("TTFT", "ttft_ms"), {"TPOT", "tpot_ms"}, {"Latency", "e2e_ms"}}) {
    const Json& metric = result["errors"][key];
    const Json& before = result["before"]["errors"][key];
    if (metric.is_null() || before.is_null()) continue;
    table.Add({label, time(metric["measured"]), time(metric["simulated"]), error(metric),
               error(before), FormatPercent(metric["request_error"].get<double>())});
  }
  return Wrap("Model   ", result["model"]["description"].get<std::string>()) +
         Wrap("Pool    ", result["pool"]["description"].get<std::string>()) +
         Wrap("Before  ", result["before"]["clock"]["description"].get<std::string>()) + "\n" +
         table.ToString() +
         absl::StrFormat(
             "\nFitted to %s. For this model, GPU and placement, use\n\n  --step-time %s\n",
             FormatCount(result["requests"].get<std::int64_t>(), "request"),
             result["step_time"].get<std::string>());
}

}  // namespace kvsim
