#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "policy/admission/buddy_allocator.h"
#include "policy/admission/builtin.h"

namespace kvsim {
namespace {

std::int64_t UpToPowerOfTwo(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

// The contiguous baselines of the PagedAttention paper: one region, held from start to end.
class Orca final : public AdmissionPolicy {
 public:
  using ReservedOutput = Tokens (*)(const RequestView&);

  explicit Orca(ReservedOutput reserved_output) : reserved_output_(reserved_output) {}

  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    const Tokens limit = engine.config().scheduler.max_model_len;
    if (!space_) space_.emplace(engine.capacity(), UpToPowerOfTwo(engine.BlocksFor(limit)));
    const Tokens length = std::min(request.prompt + reserved_output_(request), limit);
    const Blocks size = UpToPowerOfTwo(engine.BlocksFor(length));
    if (size > engine.capacity()) return Verdict::TooLarge();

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

}  // namespace kvsim
