#include "study/fit/prober.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "study/batch/runs.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

// Other metrics leave dropped requests out, and so improve as more are dropped.
bool CountsDropped(const Condition& condition) {
  return condition.metric.starts_with("requests.") || condition.metric.ends_with("attainment");
}

}  // namespace

Json ProbeTarget::ValueAt(double point) const { return NumberJson(point * unit); }

Job ProbeTarget::JobAt(double point) const {
  Job at = job;
  at.settings.Set(setting, ValueAt(point).dump());
  return at;
}

Prober::Prober(ProbeTarget target, BatchOptions options)
    : target_(std::move(target)), options_(std::move(options)) {
  options_.executor = nullptr;
  options_.on_progress = nullptr;
}

std::string Prober::FailureOf(const JobResult& run) const {
  if (run.summary.is_null()) return run.error;
  const Json& requests = run.summary["requests"];
  const auto no_room = requests["rejected_by"]["pool"].get<std::int64_t>() +
                       requests["truncated_by"]["pool"].get<std::int64_t>();
  std::string failure;
  if (no_room > 0) {
    failure = FormatCount(no_room, "request") + " rejected or truncated for want of room";
  }
  const auto dropped = requests["rejected_by"]["policy"].get<std::int64_t>() +
                       requests["timed_out"].get<std::int64_t>();
  if (failure.empty() && dropped > 0 && std::ranges::none_of(target_.conditions, CountsDropped)) {
    failure = FormatCount(dropped, "request") +
              " shed or timed out, and no condition on requests or slo.attainment allows that";
  }
  for (const Condition& condition : target_.conditions) {
    const std::optional<double> value = NumberAt(run.summary, condition.metric);
    if (!failure.empty() || (value && condition.Accepts(*value))) continue;
    failure = absl::StrFormat("%s is %s", condition.metric, value ? PreciseText(*value) : "null");
  }
  return failure;
}

void Prober::Try(const std::vector<double>& points) {
  std::vector<Probe*> probes;
  std::vector<Job> batch;
  for (const double point : points) {
    const auto [place, is_new] = probes_.try_emplace(point);
    if (!is_new) continue;
    probes.push_back(&place->second);
    AddWithRepeats(target_.JobAt(point), target_.repeats, batch);
  }
  std::vector<JobResult> results = RunBatch(batch, options_);
  for (auto result = results.begin(); Probe * probe : probes) {
    for (int repeat = 0; repeat <= target_.repeats; ++repeat, ++result) {
      if (!probe->passed()) continue;
      probe->failure = FailureOf(*result);
      if (repeat == 0) probe->summary = std::move(result->summary);
      if (repeat > 0 && !probe->passed())
        probe->failure += absl::StrFormat(" in repeat %d", repeat);
    }
  }
}

const Probe& Prober::At(double point) {
  Try({point});
  return probes_.at(point);
}

}  // namespace kvsim::internal
