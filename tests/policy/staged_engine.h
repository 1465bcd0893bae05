// An engine stopped in the middle of an admission pass, in whatever state a worked case gives.
#pragma once

#include <algorithm>
#include <vector>

#include "kvsim/admission.h"

namespace kvsim::internal {

// Prompt p, cap and generated tokens g.
inline RequestView Asking(Tokens p, Tokens cap, Tokens g = 0) {
  return {.prompt = p, .max_tokens = cap, .generated = g};
}

// Full attention.
class StagedEngine final : public EngineView {
 public:
  StagedEngine(Tokens pool, Tokens block_size)
      : block_size_(block_size), capacity_(pool / block_size), available_(capacity_) {
    settings.cache.paging = {.kinds = {{.block_size = block_size}}, .alignment = block_size};
    settings.scheduler.max_num_batched_tokens = 16384;
  }

  // A decoding request holds p + g - 1 tokens.
  void AddDecoding(RequestView request) {
    request.computed = request.length() - 1;
    request.blocks = BlocksFor(request.computed);
    available_ -= request.blocks;
    running_.push_back(request);
  }

  // Plans the next chunk of the request that was admitted last.
  void PlanChunk(Tokens tokens) {
    RequestView& request = running_.back();
    request.computed += request.planned;
    request.planned = tokens;
    const Blocks blocks = BlocksFor(request.computed + tokens);
    available_ -= blocks - request.blocks;
    request.blocks = blocks;
  }

  // Starts the request if the policy admits it. Nobody holds its hit.
  bool Offer(AdmissionPolicy& policy, RequestView request, Tokens hit = 0, Tokens most = kNever) {
    const Tokens chunk = std::min(request.length() - hit, most);
    const Candidate candidate = {request,
                                 hit,
                                 chunk,
                                 BlocksFor(hit),
                                 BlocksFor(hit),
                                 BlocksFor(hit + chunk),
                                 BlocksFor(request.length())};
    if (policy.Admit(candidate, *this).action != Verdict::Action::kAdmit) return false;
    request.computed = hit;
    running_.push_back(request);
    PlanChunk(chunk);
    return true;
  }

  const EngineConfig& config() const override { return settings; }
  Nanos now() const override { return 0; }
  std::int64_t steps() const override { return decoded; }
  std::int64_t decode_steps() const override { return decoded; }
  Blocks capacity() const override { return capacity_; }
  Blocks available() const override { return available_; }
  Blocks BlocksFor(Tokens length) const override { return CeilDiv(length, block_size_); }
  std::size_t waiting() const override { return 0; }
  std::size_t running() const override { return running_.size(); }
  RequestView Running(std::size_t index) const override { return running_.at(index); }
  bool SharePrefix(RequestId, RequestId, Tokens) const override { return false; }
  Totals totals() const override { return {}; }
  std::vector<RequestView> Waiting(std::size_t) const override { return {}; }
  std::span<const TenantLoad> tenants() const override { return {}; }
  Nanos StepTimeWith(Tokens) const override { return 0; }

  EngineConfig settings;
  std::int64_t decoded = 0;

 private:
  Tokens block_size_;
  Blocks capacity_;
  Blocks available_;
  std::vector<RequestView> running_;
};

}  // namespace kvsim::internal
