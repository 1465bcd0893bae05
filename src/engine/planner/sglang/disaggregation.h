// The two sides of SGLang's disaggregation [disaggregation/prefill.py, decode.py].
#pragma once

#include <cstddef>
#include <deque>

#include "engine/planner/sglang/sglang_planner.h"
#include "engine/transfer/transfer_network.h"

namespace kvsim::internal {

// Computes prompts, and keeps each locked until it has been sent.
class SglangPrefillPlanner final : public SglangPlanner {
 public:
  explicit SglangPrefillPlanner(const RankContext& rank)
      : SglangPlanner(rank, rank.config.cache.prefix_caching), network_(*rank.network) {}

 private:
  void Finish(SglangRequest& request, TokenCount committed) override;
  void PollTransfers() override;
  SimTime NextTransferEnd() const override;

  TransferNetwork& network_;
};

// Has no prefix cache and runs no prefill. It takes a prompt's slots before they are sent, and the
// first token comes with them. A retracted request waits in host memory, and computes nothing
// again.
class SglangDecodePlanner final : public SglangPlanner {
 public:
  explicit SglangDecodePlanner(const RankContext& rank)
      : SglangPlanner(rank, /*shares_prefixes=*/false), network_(*rank.network) {}

  std::size_t waiting() const override {
    return queue_.size() + retracted_.size() + incoming_.size();
  }

 private:
  struct Incoming {
    SglangRequest* request;
    SimTime ready;
  };

  void Abort(RequestId id, Status status, Reason reason) override;
  void Schedule(StepPlan& plan) override;
  void Requeue(SglangRequest& request) override { retracted_.push_back(&request); }
  void PollTransfers() override;
  SimTime NextTransferEnd() const override { return network_.next_end(rank_.index); }
  SkipLimits LimitSkip() override;

  void ResumeRetracted();
  void Preallocate(StepPlan& plan);
  Verdict Judge(const SglangRequest& request);
  void JoinBatch(const StepPlan& plan);

  TransferNetwork& network_;
  std::deque<SglangRequest*> retracted_;
  std::deque<Incoming> incoming_;  // they hold their slots
};

}  // namespace kvsim::internal
