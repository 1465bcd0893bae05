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
    return metric.is_null() ? "-"
                            : absl::StrFormat("%+.1f%%", 100 * metric["mean_error"].get<double>());
  };
  const Json& held_out = result["held_out"];
  TextTable table;
  table.Add(
      {"Mean", "Measured", "Fitted", "Error before", "Error", "Held out", "Typical request's"});
  for (const auto& [label, key] :
       {std::pair("TTFT", "ttft_ms"), {"TPOT", "tpot_ms"}, {"Latency", "e2e_ms"}}) {
    const Json& metric = result["errors"][key];
    const Json& before = result["before"]["errors"][key];
    if (metric.is_null() || before.is_null()) continue;
    table.Add({label, time(metric["measured"]), time(metric["simulated"]), error(before),
               error(metric), error(held_out.is_null() ? held_out : held_out["errors"][key]),
               FormatPercent(metric["request_error"].get<double>())});
  }
  std::string method =
      "Fitted to " + FormatCount(result["requests"].get<std::int64_t>(), "request");
  if (!held_out.is_null()) {
    method += absl::StrFormat(". Held out is the error on the last %s, of a fit without them",
                              FormatCount(held_out["requests"].get<std::int64_t>()));
  }
  return Wrap("Model   ", result["model"]["description"].get<std::string>()) +
         Wrap("Pool    ", result["pool"]["description"].get<std::string>()) +
         Wrap("Before  ", result["before"]["clock"]["description"].get<std::string>()) + "\n" +
         table.ToString() +
         absl::StrFormat("\n%s.\nFor this model, GPU and engine, use\n\n  --step-time %s\n", method,
                         result["step_time"].get<std::string>());
}

}  // namespace kvsim
