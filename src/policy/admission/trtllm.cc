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

// The available blocks that the running requests, and one more that holds `held`, may yet take.
Blocks BlocksToFinish(const RequestView& request, Blocks held, const EngineView& engine) {
  const auto need = [&](const RequestView& view, Blocks blocks) {
    return std::max<Blocks>(engine.BlocksFor(view.prompt + view.max_tokens) - blocks, 0);
  };
  Blocks total = need(request, held);
  Blocks references = held;
  for (std::size_t i = 0, count = engine.running(); i < count; ++i) {
    const RequestView running = engine.Running(i);
    total += need(running, running.blocks);
    references += running.blocks;
  }
  if (!DropsBlocks(engine.config().cache)) return total;
  // Leaving a shared block behind frees nothing, so sharing earns no credit here.
  const Blocks distinct = engine.capacity() - engine.available() - engine.totals().parked_blocks;
  return total + std::clamp<Blocks>(references - distinct, 0, references);
}

// What is left to take keeps pace with what is available, unless blocks are also given back.
Verdict DeferForRoom(const EngineView& engine) {
  const bool is_steady = !DropsBlocks(engine.config().cache) || engine.totals().parked_blocks == 0;
  return is_steady ? Verdict::DeferUntilChange() : Verdict::Defer();
}

class AllCanFinish : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    // Idle hits earn no credit: they already count as available.
    const Blocks held = request.hit_blocks - request.idle_hit_blocks;
    if (BlocksToFinish(request, held, engine) > engine.available()) return DeferForRoom(engine);
    return AdmitWholePrompt(request, engine);
  }

  Verdict AdmitLoad(const Candidate& request, const EngineView& engine) override {
    if (engine.running() > 0 &&
        BlocksToFinish(request, 0, engine) + request.chunk_need > engine.available()) {
      return DeferForRoom(engine);
    }
    return AdmissionPolicy::AdmitLoad(request, engine);
  }
};

class TrtllmNoEvict final : public AllCanFinish {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return CouldSoonReuse(request, engine) ? Verdict::Skip() : AllCanFinish::Admit(request, engine);
  }
};

class TrtllmMaxUtilization final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return CouldSoonReuse(request, engine) ? Verdict::Skip() : AdmitWholePrompt(request, engine);
  }
};

class StaticBatch final : public AllCanFinish {
 public:
  bool BeginPass(const EngineView& engine) override {
    for (std::size_t i = 0; i < engine.running(); ++i) {
      if (engine.Running(i).decoding()) return false;
    }
    return true;
  }
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeTrtllmNoEvict() { return std::make_unique<TrtllmNoEvict>(); }
std::unique_ptr<AdmissionPolicy> MakeTrtllmMaxUtilization() {
  return std::make_unique<TrtllmMaxUtilization>();
}
std::unique_ptr<AdmissionPolicy> MakeStaticBatch() { return std::make_unique<StaticBatch>(); }

}  // namespace kvsim::internal
