#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "report/rows.h"

namespace kvsim {

using namespace internal;

std::string TextReport(const Calibration& calibration) {
  const auto error = [](const std::optional<LatencyError>& latency) {
    return ErrorText(latency ? std::optional(latency->mean_error) : std::nullopt);
  };
  const LatencyErrors held_out = calibration.held_out.value_or(LatencyErrors());
  TextTable table;
  table.Add(
      {"Mean", "Measured", "Fitted", "Error before", "Error", "Held out", "Typical request's"});
  for (const auto& [label, latency] : {std::pair("TTFT", &LatencyErrors::ttft),
                                       {"TPOT", &LatencyErrors::tpot},
                                       {"Latency", &LatencyErrors::e2e}}) {
    const std::optional<LatencyError>& fitted = calibration.errors.*latency;
    const std::optional<LatencyError>& before = calibration.errors_before.*latency;
    if (!fitted || !before) continue;
    table.Add({label, MillisecondsText(fitted->measured_ms), MillisecondsText(fitted->simulated_ms),
               error(before), error(fitted), error(held_out.*latency),
               FormatPercent(fitted->request_error)});
  }
  std::string method = "Fitted to " + FormatCount(calibration.errors.requests, "request");
  if (calibration.held_out) {
    method += absl::StrFormat(". Held out is the error on the last %s, of a fit without them",
                              FormatCount(held_out.requests));
  }
  return Wrap("Model   ", calibration.run.model.description) +
         Wrap("Pool    ", calibration.run.pool.description) +
         Wrap("Before  ", calibration.clock_before.description) + "\n" + table.ToString() +
         absl::StrFormat("\n%s.\nFor this model, GPU and engine, use\n\n  --step-time %s\n", method,
                         calibration.step_time);
}

}  // namespace kvsim
