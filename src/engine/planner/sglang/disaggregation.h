// The two sides of SGLang's disaggregation [disaggregation/prefill.py, decode.py].
#pragma once

#include <cstddef>
#include <deque>

#include "engine/planner/sglang/sglang_planner.h"
#include "engine/transfer/transfer_network.h"

namespace kvsim::internal {

// Either side has requests that hold slots and do not run. Those slots change only through these
// methods, which tell the observers.
class DisaggregatedPlanner : public SglangPlanner {
 protected:
  DisaggregatedPlanner(const RankContext& rank, bool shares_prefixes)
      : SglangPlanner(rank, shares_prefixes), network_(*rank.network) {}

  void Park(SglangRequest& request);
  // Takes slots for the tokens that are computed elsewhere.
  void TakeParked(SglangRequest& request);
  void ReleaseParked(SglangRequest& request);

  TransferNetwork& network_;
};

// Computes prompts, and keeps each locked until it has been sent.
class SglangPrefillPlanner final : public DisaggregatedPlanner {
 public:
  explicit SglangPrefillPlanner(const RankContext& rank)
      : DisaggregatedPlanner(rank, rank.config.cache.prefix_caching) {}

 private:
  void Finish(SglangRequest& request, TokenCount committed) override;
  void PollTransfers() override;
  SimTime NextTransferEnd() const override;
};

// Has no prefix cache and runs no prefill. It takes a prompt's slots before they are sent, and the
// first token comes with them. A retracted request waits in host memory, and computes nothing
// again.
class SglangDecodePlanner final : public DisaggregatedPlanner {
 public:
  explicit SglangDecodePlanner(const RankContext& rank)
      : DisaggregatedPlanner(rank, /*shares_prefixes=*/false) {}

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

  std::deque<SglangRequest*> retracted_;
  std::deque<Incoming> incoming_;  // they hold their slots
};

}  // namespace kvsim::internal
