#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "policy/admission/buddy_allocator.h"
#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

std::int64_t UpToPowerOfTwo(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

// The contiguous baselines of the PagedAttention paper: one region, held from start to end.
class Orca final : public AdmissionPolicy {
 public:
  using ReservedOutput = Tokens (*)(const RequestView&);

  explicit Orca(ReservedOutput reserved_output) : reserved_output_(reserved_output) {}

  OutputCap OnArrival(const RequestView& request, const EngineView& engine) override {
    const bool fits = RegionSize(request, engine) <= engine.capacity();
    return {fits ? request.max_tokens : 0, Reason::kPool};
  }

  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    const Tokens limit = engine.config().scheduler.max_model_len;
    if (!space_) space_.emplace(engine.capacity(), UpToPowerOfTwo(engine.BlocksFor(limit)));
    const Blocks size = RegionSize(request, engine);
    const Blocks need = std::max(size, request.chunk_need);
    if (need > engine.available()) return Verdict::DeferUntilAvailable(need);
    const std::optional<BuddyAllocator::Region> region = space_->Take(size);
    if (!region) return Verdict::DeferUntilChange();
    regions_[request.id] = *region;
    return Verdict::Admit(size - request.hit_blocks);
  }

  void OnFinish(const RequestView& request, const EngineView& /*engine*/) override {
    if (space_) space_->Return(regions_.extract(request.id).mapped());
  }
  void OnPreempt(const RequestView& request, const EngineView& engine) override {
    OnFinish(request, engine);
  }

 private:
  Blocks RegionSize(const RequestView& request, const EngineView& engine) const {
    const Tokens length = request.prompt + reserved_output_(request);
    return UpToPowerOfTwo(
        engine.BlocksFor(std::min(length, engine.config().scheduler.max_model_len)));
  }

  ReservedOutput reserved_output_;
  std::optional<BuddyAllocator> space_;
  absl::flat_hash_map<RequestId, BuddyAllocator::Region> regions_;
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeOrcaMax() {
  return std::make_unique<Orca>([](const RequestView&) { return kNever / 2; });
}
std::unique_ptr<AdmissionPolicy> MakeOrcaPow2() {
  return std::make_unique<Orca>(
      [](const RequestView& request) { return UpToPowerOfTwo(request.true_output.value_or(1)); });
}
std::unique_ptr<AdmissionPolicy> MakeOrcaOracle() {
  return std::make_unique<Orca>(
      [](const RequestView& request) { return request.true_output.value_or(1); });
}

}  // namespace kvsim::internal
