#include "policy/admission/lightllm.h"

#include <algorithm>
#include <functional>
#include <queue>

#include "policy/admission/builtin.h"
#include "policy/admission/token_slots.h"

namespace kvsim::internal {
namespace {

constexpr Tokens kShortestExpected = 64;
constexpr double kWeightDecay = 0.8;
constexpr double kLeastWeight = 0.04;
constexpr Tokens kStepsPerChunk = 2;  // a chunk, and the decode step that it waits for
constexpr Tokens kSpareSteps = 16;
constexpr std::int64_t kResumePeriod = 100;

// A slot is a token's share of a block of the first kind.
double SlotsPerToken(const GroupKind& kind, const Paging& paging) {
  return static_cast<double>(kind.groups * paging.kinds[0].block_size) /
         static_cast<double>(kind.block_size);
}

}  // namespace

bool LightllmAdmission::BeginPass(const EngineView& engine) {
  const auto used = static_cast<double>(engine.capacity() - engine.available());
  busy_ =
      used / static_cast<double>(engine.capacity()) >= engine.config().scheduler.router_token_ratio;
  return true;
}

LightllmAdmission::Forecast LightllmAdmission::ForecastOf(const RequestView& request,
                                                          const EngineConfig& config) const {
  Tokens output = request.max_tokens;
  if (!busy_ && !config.clients.ignore_eos) {
    output = std::min(output, std::max(request.generated * 11 / 10, expected_output_));
  }
  const Tokens chunk_size = CeilDiv(config.scheduler.max_num_batched_tokens, 2);
  const Tokens uncomputed = std::max<Tokens>(request.length() - request.computed, 0);
  const Tokens steps =
      CeilDiv(uncomputed, chunk_size) * kStepsPerChunk + output - request.generated - 1;
  return {std::max(request.length(), request.computed) + 1,
          std::max<Tokens>(steps, 0) + kSpareSteps};
}

Tokens LightllmAdmission::FuturePeak(const RequestView& candidate, const EngineView& engine) {
  const EngineConfig& config = engine.config();
  forecasts_ = {ForecastOf(candidate, config)};
  for (std::size_t i = 0, count = engine.running(); i < count; ++i) {
    forecasts_.push_back(ForecastOf(engine.Running(i), config));
  }
  std::ranges::sort(forecasts_, [](Forecast a, Forecast b) { return a.steps_left > b.steps_left; });

  // Memory peaks just as some request ends, when only those that last longer are still there.
  slots_at_ends_.assign(forecasts_.size(), 0);
  for (const GroupKind& kind : config.cache.paging.kinds) AddSlotsAtEnds(kind, config);
  return static_cast<Tokens>(std::ranges::max(slots_at_ends_));
}

void LightllmAdmission::AddSlotsAtEnds(const GroupKind& kind, const EngineConfig& config) {
  const double slots_per_token = SlotsPerToken(kind, config.cache.paging);
  const Tokens most = kind.retention == Retention::kFull
                          ? kNever
                          : kind.block_size * MostBlocksHeld(kind, config.scheduler.max_model_len,
                                                             HoldingLimitsOf(config));
  const bool grows = kind.retention != Retention::kState;

  // Each end comes sooner than the last, so a request only ever passes from holding `most` to less.
  std::priority_queue<Tokens, std::vector<Tokens>, std::greater<>> at_most;
  Tokens lengths = 0;
  Tokens below_most = 0;
  const auto count_in_full = [&](Tokens length) {
    lengths += length;
    ++below_most;
  };
  for (std::size_t i = 0; i < forecasts_.size(); ++i) {
    const auto [length, steps] = forecasts_[i];
    if (grows && length + steps < most) {
      count_in_full(length);
    } else {
      at_most.push(length);
    }
    for (; grows && !at_most.empty() && at_most.top() + steps < most; at_most.pop()) {
      count_in_full(at_most.top());
    }
    const Tokens tokens = lengths + below_most * steps + std::ssize(at_most) * most;
    slots_at_ends_[i] += slots_per_token * static_cast<double>(tokens);
  }
}

Verdict LightllmAdmission::Admit(const Candidate& request, const EngineView& engine) {
  const Blocks need = std::max(request.chunk_need, request.prompt_need);
  if (need > engine.available()) return Verdict::DeferUntilAvailable(need);
  if (engine.running() == 0) return Verdict::Admit();
  if (request.preemptions > 0) {
    const std::int64_t wait = RoundUp(engine.steps(), kResumePeriod) - engine.steps();
    return wait == 0 ? Verdict::Admit() : Verdict::DeferForSteps(wait);
  }
  const TokenSlots slots(engine);
  const Tokens excess = FuturePeak(request, engine) - slots.OfBlocks(engine.capacity());
  if (excess < 0) return Verdict::Admit();
  // Blocks that are given back can end the busy state, and accepted drafts outrun the forecast.
  const CacheConfig& cache = engine.config().cache;
  if ((busy_ && DropsBlocks(cache)) || cache.speculation.drafts > 0) return Verdict::Defer();
  // A step lowers the peak by at most the one token that the candidate has not yet generated.
  const Paging& paging = cache.paging;
  double per_step = 0;
  for (const GroupKind& kind : paging.kinds) per_step += SlotsPerToken(kind, paging);
  return Verdict::DeferForSteps(static_cast<Tokens>(static_cast<double>(excess) / per_step) + 1);
}

void LightllmAdmission::OnFinish(const RequestView& request, const EngineView& /*engine*/) {
  const auto latest = static_cast<double>(std::max(request.generated, kShortestExpected));
  const double mean =
      static_cast<double>(expected_output_) * (1 - weight_of_next_) + latest * weight_of_next_;
  expected_output_ = std::max(kShortestExpected, static_cast<Tokens>(mean));
  weight_of_next_ = std::max(kLeastWeight, kWeightDecay * weight_of_next_);
}

std::unique_ptr<AdmissionPolicy> MakeLightllmAdmission() {
  return std::make_unique<LightllmAdmission>();
}

}  // namespace kvsim::internal
