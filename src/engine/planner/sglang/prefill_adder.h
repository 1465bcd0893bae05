#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cache/radix/radix_cache.h"
#include "engine/core/admission_gate.h"
#include "engine/core/request_table.h"
#include "engine/core/sampler.h"
#include "engine/core/step_plan.h"
#include "engine/planner/sglang/prefill_budget.h"
#include "engine/planner/sglang/running_batch.h"
#include "engine/planner/sglang/sglang_request.h"
#include "kvsim/admission.h"

namespace kvsim::internal {

// Fills one prefill step [PrefillAdder]. Whether a request's memory fits is for SGLang's own budget
// to say, or else for another admission policy; the rest is the same under both.
class PrefillAdder {
 public:
  using Chunk = PrefillBudget::Chunk;

  // What stays the same from pass to pass.
  struct Context {
    const EngineView& engine;
    RequestTable& requests;
    const Sampler& sampler;
    RadixCache& cache;
    const RunningBatch& batch;
    AdmissionGate* policy;  // null for SGLang's own rule
    bool ignores_eos;       // every output runs to its cap
  };

  enum class Result : std::uint8_t {
    kContinue,
    kNoRoom,    // in the pool that `short_pool` names
    kStepFull,  // of tokens or prompts
    kAsked,     // the policy has not admitted it, and `verdict` says why
  };

  explicit PrefillAdder(const Context& context);

  // `decodes` are the tokens that the step will also hold.
  void BeginPass(StepPlan& plan, double ratio, TokenCount decodes);

  std::span<const Chunk> chunks() const { return chunks_; }
  PrefillBudget& budget() { return *budget_; }
  std::optional<TokenCount> chunk_tokens_left() const { return chunk_tokens_; }
  // The pages that this pass will take from the full pool.
  BlockCount pages_promised() const { return slots_to_take_ / cache_.page_size(); }
  PoolKind short_pool() const { return short_pool_; }
  const Verdict& verdict() const { return verdict_; }

  // [budget_state]
  Result State();
  // Returns false if the unfinished prompt must wait [add_chunked_req].
  bool AddChunked(SglangRequest& request, std::optional<TokenCount> limit);
  // The request is running afterwards if it was admitted [add_one_req].
  Result AddOne(SglangRequest& request);
  // Evicts once for the whole step, and takes its slots [prepare_for_extend].
  void PrepareForExtend();

 private:
  // How a waiting request would start.
  struct Start {
    TokenCount hit;
    TokenCount tokens;
    bool cuts_at_fork = false;
  };

  // What must be read before a hit is locked.
  struct Unlocked {
    TokenCount idle;                        // the part of the hit that nobody else has locked
    std::optional<TokenCount> window_left;  // see RadixCache::WindowLeftByLoad
  };

  Result AddLocked(SglangRequest& request, const RadixMatch& looked_up, const Unlocked& unlocked);
  Result Select(const SglangRequest& request, const RadixMatch& match, bool with_host,
                Start& start);
  Result Ask(const SglangRequest& request, const RadixMatch& match, const Start& start,
             const Unlocked& unlocked);
  std::optional<TokenCount> ForkCut(const SglangRequest& request, TokenCount fork, TokenCount begin,
                                    std::optional<TokenCount> chunk_limit) const;
  void TakeBackAdmission(const SglangRequest& request) const;
  std::optional<PoolKind> Lacks(const SglangRequest& request, const RadixMatch& match,
                                TokenCount slots, std::optional<TokenCount> window_left) const;
  void Commit(const Chunk& chunk, bool commits_rest);
  Result NoRoomIn(PoolKind pool) {
    short_pool_ = pool;
    return Result::kNoRoom;
  }

  const Context context_;
  const EngineConfig& config_;
  RadixCache& cache_;

  StepPlan* plan_ = nullptr;
  std::optional<PrefillBudget> budget_;
  TokenCount input_tokens_;
  std::optional<TokenCount> chunk_tokens_;  // absent if prompts are not chunked
  std::vector<Chunk> chunks_;
  std::vector<TokenCount> lengths_to_hold_;  // for each of those
  TokenCount slots_to_take_;
  std::int64_t states_to_take_ = 0;
  bool has_unfinished_ = false;  // only one prompt may be
  PoolKind short_pool_ = kFullPool;
  Verdict verdict_;
};

}  // namespace kvsim::internal
