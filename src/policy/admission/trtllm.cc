#include <algorithm>

#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

// Whether a request in prefill is about to compute the first block that this one misses.
bool CouldSoonReuse(const Candidate& request, const EngineView& engine) {
  const CacheConfig& cache = engine.config().cache;
  const Tokens next_block_end = request.hit + cache.paging.alignment;
  if (!cache.prefix_caching || next_block_end >= request.prompt) return false;
  for (std::size_t i = 0, count = engine.running(); i < count; ++i) {
    const RequestView other = engine.Running(i);
    if (other.generated == 0 && other.prompt >= next_block_end &&
        engine.SharePrefix(request.id, other.id, next_block_end)) {
      return true;
    }
  }
  return false;
}

// A prompt's blocks are all taken with its first chunk.
Verdict AdmitWholePrompt(const Candidate& request, const EngineView& engine) {
  const Blocks need = std::max(request.chunk_need, request.prompt_need);
  if (need > engine.available()) return Verdict::DeferUntilAvailable(need);
  return Verdict::Admit(need - request.idle_hit_blocks);
}

Verdict AdmitIfAllCanFinish(const Candidate& request, const EngineView& engine) {
  const auto need = [&](const RequestView& view, Blocks held) {
    return std::max<Blocks>(engine.BlocksFor(view.prompt + view.max_tokens) - held, 0);
  };
  // Idle hits earn no credit: they already count as available.
  Blocks total = need(request, request.hit_blocks - request.idle_hit_blocks);
  for (std::size_t i = 0, count = engine.running(); i < count; ++i) {
    const RequestView running = engine.Running(i);
    total += need(running, running.blocks);
  }
  if (total > engine.available()) return Verdict::DeferUntilChange();
  return AdmitWholePrompt(request, engine);
}

class TrtllmNoEvict final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return CouldSoonReuse(request, engine) ? Verdict::Skip() : AdmitIfAllCanFinish(request, engine);
  }
};

class TrtllmMaxUtilization final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return CouldSoonReuse(request, engine) ? Verdict::Skip() : AdmitWholePrompt(request, engine);
  }
};

class StaticBatch final : public AdmissionPolicy {
 public:
  bool BeginPass(const EngineView& engine) override {
    for (std::size_t i = 0; i < engine.running(); ++i) {
      if (engine.Running(i).decoding()) return false;
    }
    return true;
  }

  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return AdmitIfAllCanFinish(request, engine);
  }
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeTrtllmNoEvict() { return std::make_unique<TrtllmNoEvict>(); }
std::unique_ptr<AdmissionPolicy> MakeTrtllmMaxUtilization() {
  return std::make_unique<TrtllmMaxUtilization>();
}
std::unique_ptr<AdmissionPolicy> MakeStaticBatch() { return std::make_unique<StaticBatch>(); }

}  // namespace kvsim::internal
