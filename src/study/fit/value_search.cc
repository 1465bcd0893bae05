#include "study/fit/value_search.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/str_format.h"

namespace kvsim::internal {
namespace {

// Each retreat goes further than the last, so a search that needs more has no safe ground to find.
constexpr int kMostRetreats = 12;

}  // namespace

ValueSearch::ValueSearch(FitTarget target, const Goal& goal, double slowdown,
                         std::optional<int> repeats)
    : target_(std::move(target)), goal_(&goal), slowdown_(slowdown), repeats_(repeats) {}

std::optional<double> ValueSearch::SafestFailure() const {
  std::optional<double> safest;
  for (const auto& [trial, found] : trials_) {
    if (found.passed() || found.lacks_load) continue;
    if (!safest || target_.dial.IsSafer(trial.point, *safest)) safest = trial.point;
  }
  return safest;
}

// The ragged range runs from the boldest pass to the safest failure. A few runs do not find its
// true end, so the proposal lies half its width past it.
std::optional<double> ValueSearch::Proposal() const {
  const Dial& dial = target_.dial;
  if (!edge_ || retreats_ > kMostRetreats) return std::nullopt;
  const std::optional<double> failure = SafestFailure();
  if (!failure) return edge_->passes;
  if (*failure == dial.safest) return std::nullopt;
  double width = 1;
  for (const auto& [trial, found] : trials_) {
    if (!found.passed() || trial.as_predicted || !dial.IsSafer(*failure, trial.point)) continue;
    width = std::max({width, *failure / trial.point, trial.point / *failure});
  }
  return dial.Safer(*failure, std::sqrt(width));
}

std::vector<ValueSearch::Trial> ValueSearch::Wanted() const {
  const std::optional<double> proposal = Proposal();
  if (!edge_ || !proposal || !repeats_) return {};
  std::vector<Trial> wanted = {{.point = *proposal, .as_predicted = true}};
  for (int repeat = 0; repeat <= *repeats_; ++repeat) {
    wanted.push_back({.point = *proposal, .repeat = repeat});
  }
  // Each neighbour gets a jitter of its own.
  int repeat = *repeats_;
  for (const auto& side :
       {BoldSide(target_.dial, edge_->passes), SafeSide(target_.dial, *proposal)}) {
    for (const double point : side) {
      wanted.push_back({.point = point});
      if (*repeats_ > 0) wanted.push_back({.point = point, .repeat = ++repeat});
    }
  }
  std::erase_if(wanted, [&](const Trial& trial) { return trials_.contains(trial); });
  return wanted;
}

std::vector<Job> ValueSearch::Ask() {
  if (const std::optional<double> next = NextToTry(target_.dial, bisected_)) {
    asked_ = {{.point = *next}};
  } else {
    edge_ = EdgeIn(target_.dial, bisected_);
    asked_ = Wanted();
  }
  std::vector<Job> jobs;
  jobs.reserve(asked_.size());
  for (const Trial& trial : asked_) {
    jobs.push_back(
        Repeat(target_.JobAt(trial.point, trial.as_predicted ? 1 : slowdown_), trial.repeat));
  }
  return jobs;
}

void ValueSearch::Take(std::span<Attempt> attempts) {
  const std::optional<double> proposal = Proposal();
  for (std::size_t i = 0; i < asked_.size(); ++i) {
    const Trial& trial = asked_[i];
    const Assessment& found = trials_[trial] = goal_->Assess(attempts[i]);
    if (!edge_) bisected_[trial.point] = found.passed() || found.lacks_load;
    std::optional<RunSummary>& run = attempts[i].run;
    if (trial.as_predicted && run) run_ = *std::move(run);
  }
  if (Proposal() != proposal) ++retreats_;
}

std::optional<double> ValueSearch::KnifeEdge() const {
  if (!edge_ || !trials_.at({.point = edge_->passes}).passed()) return std::nullopt;
  return target_.ValueAt(edge_->passes);
}

std::optional<double> ValueSearch::Answer() const {
  const std::optional<double> proposal = Proposal();
  const bool fails = std::ranges::any_of(trials_, [&](const auto& entry) {
    return entry.first.point == proposal && !entry.second.passed();
  });
  return proposal && !fails ? std::optional(target_.ValueAt(*proposal)) : std::nullopt;
}

std::optional<double> ValueSearch::NextWorse() const {
  const std::optional<double> failure = SafestFailure();
  return failure && Answer() ? std::optional(target_.ValueAt(*failure)) : std::nullopt;
}

std::string ValueSearch::FailureText(const Trial& trial) const {
  std::string text = trials_.at(trial).failure;
  if (trial.repeat > 0) absl::StrAppendFormat(&text, " in jittered repeat %d", trial.repeat);
  return trial.as_predicted ? text + " with steps as predicted" : text;
}

std::vector<FitProbe> ValueSearch::Probes() const {
  std::vector<FitProbe> probes;
  for (const auto& [trial, found] : trials_) {
    const double value = target_.ValueAt(trial.point);
    if (probes.empty() || probes.back().value != value) probes.push_back({value, found.metrics});
    if (!found.passed() && probes.back().failure.empty())
      probes.back().failure = FailureText(trial);
  }
  return probes;
}

std::string ValueSearch::WhyNoAnswer(Bytes block_bytes) const {
  const auto text_at = [&](double point) {
    return SoughtText(target_.setting, target_.ValueAt(point), block_bytes);
  };
  const double point = Proposal().value_or(SafestFailure().value_or(target_.dial.boldest));
  const auto failed = std::ranges::find_if(trials_, [&](const auto& entry) {
    return entry.first.point == point && !entry.second.passed();
  });
  const std::string failure = FailureText(failed->first);
  if (failed->second.lacks_load) {
    return absl::StrFormat("At %s, the most that is safe, %s", text_at(point), failure);
  }
  if (edge_) {
    return absl::StrFormat("One run passes at %s, but that is no safe ground: at %s, %s",
                           text_at(edge_->passes), text_at(point), failure);
  }
  const std::string& advice = failed->second.advice;
  return absl::StrFormat("Even at %s, %s%s", text_at(point), failure,
                         advice.empty() ? "" : ". " + advice);
}

void RunSearches(const std::vector<ValueSearch*>& searches, const BatchOptions& options) {
  for (;;) {
    std::vector<Job> batch;
    std::vector<std::size_t> starts;
    for (ValueSearch* search : searches) {
      starts.push_back(batch.size());
      std::ranges::move(search->Ask(), std::back_inserter(batch));
    }
    if (batch.empty()) return;
    std::vector<Attempt> attempts = RunBatch(batch, options);
    for (std::size_t i = 0; i < searches.size(); ++i) {
      searches[i]->Take(std::span(attempts).subspan(starts[i]));
    }
  }
}

}  // namespace kvsim::internal
