#include "study/calibrate/search.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "study/calibrate/agreement.h"
#include "study/calibrate/least_squares.h"

namespace kvsim::internal {
namespace {

// Single requests jump about with the least change of step time, so the means of cohorts are
// fitted.
struct Cohort {
  std::vector<Measured> requests;
  double weight = 0;
};

// Cuts `sorted` into equal cohorts, whose squared errors together count as one.
void AddCohorts(std::span<const Measured> sorted, std::size_t most, std::vector<Cohort>& cohorts) {
  constexpr std::size_t kFewestRequests = 4;
  const std::size_t count = std::clamp<std::size_t>(sorted.size() / kFewestRequests, 1, most);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t first = i * sorted.size() / count;
    const auto part = sorted.subspan(first, (i + 1) * sorted.size() / count - first);
    cohorts.push_back({{part.begin(), part.end()}, 1 / std::sqrt(static_cast<double>(count))});
  }
}

// The means of all must agree. Load that varies in time, and lengths, then tell the parts apart.
std::vector<Cohort> CohortsOf(std::span<const Measured> measured, const Trace& trace) {
  constexpr double kMeanWeight = 6;
  constexpr std::size_t kPeriods = 24;
  constexpr std::size_t kLengths = 6;
  std::vector<Measured> sorted(measured.begin(), measured.end());
  std::vector<Cohort> cohorts = {{sorted, kMeanWeight}};
  AddCohorts(sorted, kPeriods, cohorts);
  for (const auto length : {&Request::prompt, &Request::output}) {
    std::ranges::stable_sort(
        sorted, {}, [&](const Measured& real) { return trace.requests[real.request].*length; });
    AddCohorts(sorted, kLengths, cohorts);
  }
  return cohorts;
}

// The search is over the factors' logarithms, so that each stays positive.
Correction CorrectionAt(const Vector& point) {
  Correction correction{};
  std::ranges::transform(point, correction.begin(),
                         [](double log) { return std::exp(std::clamp(log, -7.0, 7.0)); });
  return correction;
}

// How far each part of a step is from their common scale, and the time outside from the model's.
Vector DistortionAt(Vector point) {
  constexpr double kOutsideWeight = 0.3;  // it depends on the client, so little is known of it
  const double outside = std::exchange(point[kOutsidePart], 0);
  const double scale =
      std::accumulate(point.begin(), point.end(), 0.0) / static_cast<double>(point.size() - 1);
  for (double& log : point) log -= scale;
  point[kOutsidePart] = kOutsideWeight * outside;
  return point;
}

class CorrectionSearch {
 public:
  CorrectionSearch(std::vector<Cohort> cohorts, const CorrectedReplay& replay)
      : cohorts_(std::move(cohorts)), replay_(replay) {}

  // The real GPU may be much faster or slower, so the common scale is found first.
  Vector BestScale() const {
    std::vector<std::pair<double, Vector>> trials;
    for (int step = -8; step <= 12; ++step) {
      Vector point(kStepPartNames.size(), step / 3.0);
      point[kOutsidePart] = 0;
      trials.emplace_back(SumOfSquares(ErrorsAt(point)), point);
    }
    return std::ranges::min(trials).second;
  }

  // Distortion is weighed against the misfit that is left, so exact measurements can move the parts
  // far, and noisy ones cannot.
  Vector Improve(const Vector& start, double reach) const {
    constexpr double kDistortionWeight = 0.3;
    const double weight = kDistortionWeight * std::sqrt(SumOfSquares(ErrorsAt(start)));
    const auto residuals = [&](const Vector& point) {
      Vector all = ErrorsAt(point);
      for (const double distortion : DistortionAt(point)) all.push_back(weight * distortion);
      return all;
    };
    return ImproveFit(residuals, start, reach);
  }

 private:
  Vector ErrorsAt(const Vector& point) const {
    constexpr double kNoneServed = 10;
    const Replay replay = replay_(CorrectionAt(point));
    Vector errors;
    for (const Cohort& cohort : cohorts_) {
      const Agreements metrics = CompareTimes(cohort.requests, replay);
      const double unknown = std::ranges::any_of(metrics, &Agreement::known) ? 0 : kNoneServed;
      for (const Agreement& metric : metrics) {
        const double ratio = metric.known() ? std::max(1 + metric.MeanError(), 1e-9) : 1;
        errors.push_back(cohort.weight * (std::log(ratio) + unknown));
      }
    }
    return errors;
  }

  std::vector<Cohort> cohorts_;
  const CorrectedReplay& replay_;
};

}  // namespace

Correction FitCorrection(std::span<const Measured> measured, const Trace& trace,
                         const CorrectedReplay& replay) {
  constexpr int kMostMoves = 4;  // at one reach
  const CorrectionSearch search(CohortsOf(measured, trace), replay);
  Vector point = search.BestScale();
  for (const double reach : {0.2, -0.1, 0.05, -0.02}) {
    for (int move = 0; move < kMostMoves; ++move) {
      const Vector before = std::exchange(point, search.Improve(point, reach));
      if (point == before) break;
    }
  }
  return CorrectionAt(point);
}

}  // namespace kvsim::internal
