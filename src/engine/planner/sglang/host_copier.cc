#include "engine/planner/sglang/host_copier.h"

#include <algorithm>
#include <optional>

#include "engine/transfer/saved_prefill.h"

namespace kvsim::internal {
namespace {

// Planning takes no simulated time, but a real scheduler's loop takes about this long. A copy that
// ends within it counts as done.
constexpr SimTime kPollingTime = kSecond / 1000;

}  // namespace

HostCopier::HostCopier(HiCache* hicache, const EngineConfig& config, HostTraffic& traffic)
    : hicache_(hicache),
      config_(config),
      traffic_(traffic),
      to_host_(config.host.bytes_per_second, "kv-offloading-bandwidth"),
      to_gpu_(to_host_) {}

SimTime HostCopier::next_end() const {
  SimTime end = kNever;
  for (const std::deque<SimTime>* ends : {&writes_, &loads_}) {
    if (!ends->empty()) end = std::min(end, ends->front());
  }
  return end;
}

void HostCopier::StartWrites(SimTime now) {
  if (hicache_ == nullptr) return;
  if (const std::optional<ByteCount> bytes = hicache_->StartWrites()) {
    writes_.push_back(to_host_.Send(*bytes, now));
  }
  UpdateTraffic();
}

void HostCopier::Poll(SimTime now) {
  StartWrites(now);
  for (; !writes_.empty() && writes_.front() <= now + kPollingTime; writes_.pop_front()) {
    hicache_->FinishOldestWrites();
  }
  for (; !loads_.empty() && loads_.front() <= now + kPollingTime; loads_.pop_front()) {
    hicache_->FinishOldestLoads();
  }
}

void HostCopier::StartForStep(StepPlan& plan) {
  if (hicache_ == nullptr) return;
  // What is loaded may take the slots of what is being written back.
  const ByteCount written_back = hicache_->TakeWrittenBack();
  const SimTime ready = written_back > 0 ? to_host_.Send(written_back, plan.start) : plan.start;
  plan.earliest_end = ready;
  if (const std::optional<ByteCount> bytes = hicache_->StartLoads()) {
    plan.earliest_end = loads_.emplace_back(to_gpu_.Send(*bytes, ready));
    traffic_.load_time += plan.earliest_end - plan.start;
  }
  UpdateTraffic();
}

void HostCopier::CountSavedPrefill(std::span<const PrefillBudget::Chunk> chunks) {
  for (const auto& [request, begin, end, loaded] : chunks) {
    if (loaded > 0)
      CountLoadedPrefix(config_, begin - loaded, begin, request->num_tokens, traffic_);
  }
}

void HostCopier::UpdateTraffic() {
  traffic_.stored_bytes = hicache_->stored_bytes();
  traffic_.loaded_bytes = hicache_->loaded_bytes();
  traffic_.evicted_bytes = hicache_->stored_bytes() - hicache_->resident_bytes();
}

}  // namespace kvsim::internal
