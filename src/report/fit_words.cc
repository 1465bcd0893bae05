#include "report/fit_words.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "study/batch/grid.h"
#include "study/fit/target.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

std::string PriceText(double price) { return absl::StrFormat("%.2f", price); }

std::string ProbeNote(const FitFindings& fit, const FitProbe& probe) {
  if (probe.failure.empty()) {
    return probe.value == fit.candidates[0].value ? "passes: the answer" : "passes";
  }
  for (std::size_t i = 0; i < fit.require.size(); ++i) {
    const std::optional<double>& value = probe.metrics[i];
    if (value && !fit.require[i].Accepts(*value)) return "fails";  // as its figures show
  }
  return "fails: " + probe.failure;
}

}  // namespace

std::string FitValueText(const FitFindings& fit, std::optional<double> value) {
  return value ? SoughtText(fit.find, *value, fit.candidates[0].block_bytes) : "none";
}

std::vector<std::string> FitAnswer(const FitFindings& fit) {
  const FitCandidate& first = fit.candidates[0];
  const bool is_ranking = fit.candidates.size() > 1;
  const std::string conditions = absl::StrJoin(
      fit.require, " and ", [](std::string* text, const Condition& one) { *text += one.text; });
  const std::string label = VariedLabel(first.varied);
  if (!first.value) {
    return {absl::StrFormat("No --%s meets %s%s.", fit.find, conditions,
                            is_ranking ? ", for any candidate" : ""),
            (is_ranking ? "For " + label + ": " : "") + first.reason + "."};
  }
  const std::string value = FitValueText(fit, first.value);
  const std::string price =
      first.cost_per_hour ? " at " + PriceText(*first.cost_per_hour) + " an hour" : "";
  const std::string gpus = FormatCount(first.gpus.value_or(0), "GPU") + price;
  const std::string use = "To use the answer: " + fit.flags;
  const Sought sought = SoughtBy(fit.find);
  if (is_ranking) {
    return {absl::StrFormat("The cheapest%s that meets %s is %s, with %s: %s.",
                            sought == Sought::kLoad ? " for its load" : "", conditions, label,
                            value, gpus),
            use};
  }
  return {absl::StrFormat("%s is the %s that safely meets %s%s.", value,
                          sought == Sought::kLoad ? "most" : "least", conditions,
                          sought == Sought::kReplicas || first.cost_per_hour ? ": " + gpus : ""),
          use};
}

std::vector<std::string> FitMargins(const FitFindings& fit) {
  const std::optional<double>& value = fit.candidates[0].value;
  if (!value) return {};
  std::vector<std::string> margins;
  const auto worse = std::ranges::find(fit.probes, fit.next_worse, &FitProbe::value);
  margins.push_back(absl::StrFormat(
      "It passes %s%s, and so does every safer value tried. %s",
      fit.repeats > 0 ? "the exact run and " + FormatCount(fit.repeats, "jittered repeat")
                      : "the exact run",
      fit.planned_slowdown > 1
          ? absl::StrFormat(" with steps %.3g times as long as predicted, as real ones may be",
                            fit.planned_slowdown)
          : "",
      worse == fit.probes.end()
          ? "Nothing bolder was seen to fail."
          : absl::StrFormat("At %s, %s.", FitValueText(fit, worse->value), worse->failure)));
  if (fit.knife_edge != value) {
    margins.push_back(absl::StrFormat(
        "The knife-edge, where one exact run at the predicted step time just passes, is %s.",
        FitValueText(fit, fit.knife_edge)));
  }
  if (const auto& clock = fit.clock) {
    margins.push_back(absl::StrFormat(
        "With steps %.3g to %.3g times as long as predicted, the knife-edge goes from %s to %s. "
        "kvsim calibrate narrows that range, and --clock-error 0 takes the step time as exact.",
        clock->low, clock->high, FitValueText(fit, clock->faster),
        FitValueText(fit, clock->slower)));
  } else {
    margins.emplace_back(
        "The step time is taken as exact; --clock-error 15% plans for slower steps.");
  }
  return margins;
}

Rows ProbeRows(const FitFindings& fit) {
  Rows rows = {{fit.find}};
  for (const Condition& condition : fit.require) {
    rows[0].push_back((fit.planned_slowdown > 1 ? "with slow steps:\n" : "") + condition.metric);
  }
  rows[0].emplace_back("notes");
  for (const FitProbe& probe : fit.probes) {
    Row& row = rows.emplace_back(1, FitValueText(fit, probe.value));
    for (std::size_t i = 0; i < fit.require.size(); ++i) {
      row.push_back(MetricText(fit.require[i].metric, probe.metrics[i]));
    }
    row.push_back(ProbeNote(fit, probe));
  }
  return rows;
}

Rows CandidateRows(const FitFindings& fit) {
  const bool is_priced = fit.candidates[0].cost_per_hour.has_value();
  Rows rows(1);
  for (const Varied& varied : fit.candidates[0].varied) rows[0].push_back(ShortName(varied.name));
  rows[0].insert(rows[0].end(), {fit.find, "GPUs"});
  if (is_priced) rows[0].emplace_back("cost\nan hour");
  rows[0].emplace_back("notes");
  for (const FitCandidate& one : fit.candidates) {
    Row& row = rows.emplace_back();
    for (const Varied& varied : one.varied) row.push_back(VariedText(varied));
    row.push_back(one.value ? SoughtText(fit.find, *one.value, one.block_bytes) : "-");
    row.push_back(one.gpus ? FormatCount(*one.gpus) : "-");
    if (is_priced) row.push_back(one.cost_per_hour ? PriceText(*one.cost_per_hour) : "-");
    row.push_back(one.starts ? one.reason : "cannot start: " + one.reason);
  }
  return rows;
}

}  // namespace kvsim::internal
