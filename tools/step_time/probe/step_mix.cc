#include "step_mix.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace kvsim::internal {
namespace {

// Weighted sums over steps that are alike: in prefilling or not, and in tokens to a factor of 2.
struct LoadSums {
  void Add(const StepLoad& load, double share) {
    weight += share;
    tokens += share * static_cast<double>(load.tokens);
    sequences += share * static_cast<double>(load.sequences);
    cache_bytes += share * static_cast<double>(load.cache_bytes);
    attention += share * load.attention;
    prefills = load.prefills;
  }

  StepLoad Mean() const {
    return {.tokens = std::llround(tokens / weight),
            .cache_bytes = std::llround(cache_bytes / weight),
            .attention = attention / weight,
            .prefills = prefills,
            .sequences = std::llround(sequences / weight)};
  }

  double weight = 0;
  double tokens = 0;
  double sequences = 0;
  double cache_bytes = 0;
  double attention = 0;
  bool prefills = false;
};

std::size_t LikenessOf(const StepLoad& load) {
  return 2 * std::bit_width(static_cast<std::uint64_t>(load.tokens - 1)) + (load.prefills ? 1 : 0);
}

}  // namespace

StepMix::StepMix(std::span<const TimedStep> steps, std::span<const WeightedSpan> spans) {
  constexpr double kRoundingResidue = 1e-13;
  std::vector<std::pair<Nanos, double>> changes;
  for (const WeightedSpan& span : spans) {
    changes.emplace_back(span.from, span.weight);
    changes.emplace_back(span.to, -span.weight);
  }
  std::ranges::sort(changes);

  std::array<LoadSums, 130> sums{};
  auto change = changes.begin();
  double open = 0;  // the weight of the spans that have begun and not ended
  for (const TimedStep& step : steps) {
    double weight = open;
    for (; change != changes.end() && change->first < step.end; ++change) {
      const double part = static_cast<double>(step.end - change->first) /
                          static_cast<double>(step.end - step.start);
      weight += change->second * std::min(part, 1.0);
      open += change->second;
    }
    if (weight > kRoundingResidue) sums.at(LikenessOf(step.load)).Add(step.load, weight);
  }
  for (const LoadSums& alike : sums) {
    if (alike.weight > 0) steps_.push_back({alike.Mean(), alike.weight});
  }
}

double StepMix::Under(const StepTime& time) const {
  double total = 0;
  for (const auto& [load, weight] : steps_) {
    total += weight * (time.OfBatch(load) + time.OfContext(load));
  }
  return total;
}

}  // namespace kvsim::internal
