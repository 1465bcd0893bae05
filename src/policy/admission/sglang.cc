#include "policy/admission/sglang.h"

#include <algorithm>

#include "policy/admission/builtin.h"
#include "policy/admission/token_slots.h"

namespace kvsim::internal {
namespace {

constexpr Tokens kMostOutputCounted = 4096;
constexpr double kFirstRatio = 0.7;
constexpr double kRatioFloor = 0.14;  // as a share of the first
constexpr double kDecaySteps = 600;
constexpr Tokens kRetractionSlack = 20;  // tokens for each survivor

// The slots that a request adds by generating `tokens` more, as far as they are counted.
Tokens OutputSlots(const TokenSlots& slots, const RequestView& request, Tokens tokens) {
  return slots.OfLength(request.length() + std::min(tokens, kMostOutputCounted)) -
         slots.OfLength(request.length());
}

// What a prefill costs a pass beyond its prompt's blocks.
Tokens PrefillCharge(const TokenSlots& slots, const RequestView& request, bool is_last_chunk) {
  return slots.block_size() + (is_last_chunk ? OutputSlots(slots, request, request.max_tokens) : 0);
}

}  // namespace

double SglangAdmission::Ratio(const EngineView& engine) const {
  const double first =
      std::min(1.0, kFirstRatio * engine.config().scheduler.schedule_conservativeness);
  const double floor = kRatioFloor * first;
  const auto steps = static_cast<double>(engine.decode_steps() - ratio_set_at_);
  const double start = ratio_set_.value_or(first);
  return steps > 0 ? std::max(floor, start - steps * (first - floor) / kDecaySteps) : start;
}

double SglangAdmission::Budget(const EngineView& engine) const {
  const TokenSlots slots(engine);
  Tokens charged = 0;
  Tokens remaining_output = 0;
  for (std::size_t i = 0, count = engine.running(); i < count; ++i) {
    const RequestView running = engine.Running(i);
    if (running.decoding()) {
      remaining_output += OutputSlots(slots, running, running.max_tokens - running.generated);
    } else {
      charged +=
          PrefillCharge(slots, running, running.computed + running.planned >= running.length());
    }
  }
  const double ratio = engine.config().clients.ignore_eos ? 1 : Ratio(engine);
  return static_cast<double>(slots.OfBlocks(engine.available()) - charged) -
         ratio * static_cast<double>(remaining_output);
}

Verdict SglangAdmission::Admit(const Candidate& request, const EngineView& engine) {
  const TokenSlots slots(engine);
  const double budget =
      Budget(engine) - static_cast<double>(slots.OfBlocks(request.idle_hit_blocks));
  const Tokens need = slots.OfLength(request.length()) - slots.OfBlocks(request.hit_blocks) +
                      OutputSlots(slots, request, request.max_tokens - request.generated) +
                      slots.block_size();
  // On full attention, the cap at arrival already lets any request start alone.
  const bool fits =
      static_cast<double>(need) < budget || (engine.running() == 0 && !slots.is_plain());
  full_ = !fits || request.chunk_need > engine.available();
  if (full_) return Verdict::DeferUntilChange();

  // A step that leaves a prompt unfinished clears the flag again.
  const bool is_whole = request.hit + request.chunk >= request.length();
  const Tokens charge = slots.OfBlocks(request.chunk_need - request.idle_hit_blocks) +
                        PrefillCharge(slots, request, is_whole);
  full_ = is_whole && budget <= static_cast<double>(charge);
  return Verdict::Admit();
}

OutputCap SglangAdmission::OnArrival(const RequestView& request, const EngineView& engine) {
  const TokenSlots slots(engine);
  const SchedulerConfig& config = engine.config().scheduler;
  const Tokens by_length = config.max_model_len - request.prompt - 2;
  const Tokens by_pool =
      slots.OfBlocks(engine.capacity() - 1) - RoundUp(request.prompt, slots.block_size()) - 1;
  if (slots.is_plain() && by_pool < by_length) return {by_pool, Reason::kPool};
  return {by_length, config.length_limited_by_pool ? Reason::kPool : Reason::kMaxModelLen};
}

void SglangAdmission::OnFinish(const RequestView& /*request*/, const EngineView& engine) {
  full_ = false;
  if (engine.running() + engine.waiting() > 0) return;
  ratio_set_.reset();
  ratio_set_at_ = engine.decode_steps();
}

void SglangAdmission::OnPreempt(const RequestView& /*request*/, const EngineView& engine) {
  full_ = false;
  Tokens expected = 0;
  Tokens caps = 1;
  for (std::size_t i = 0; i < engine.running(); ++i) {
    const RequestView survivor = engine.Running(i);
    expected += survivor.generated + kRetractionSlack;
    caps += survivor.max_tokens;
  }
  ratio_set_ = std::min(1.0, static_cast<double>(expected) / static_cast<double>(caps));
  ratio_set_at_ = engine.decode_steps() + 1;  // the step that retracts does not decay it
}

std::unique_ptr<AdmissionPolicy> MakeSglangAdmission() {
  return std::make_unique<SglangAdmission>();
}

}  // namespace kvsim::internal
