#include "engine/core/admission_gate.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"

namespace kvsim::internal {

AdmissionGate::AdmissionGate(const RankContext& rank, RequestTable& requests,
                             const EngineView& engine)
    : rank_(rank), requests_(requests), engine_(engine), policy_(rank.admission.make()) {}

bool AdmissionGate::BeginPass() {
  EndDeferral();
  if (policy_->BeginPass(engine_)) return true;
  Defer(Verdict::DeferUntilChange());
  return false;
}

Verdict AdmissionGate::Admit(const Candidate& request) {
  return Checked(request, policy_->Admit(request, engine_));
}

Verdict AdmissionGate::AdmitLoad(const Candidate& request) {
  return Checked(request, policy_->AdmitLoad(request, engine_));
}

Verdict AdmissionGate::Checked(const Candidate& request, Verdict verdict) {
  if (verdict.action != Verdict::Action::kAdmit) {
    if (rank_.run.options.on_diagnostic && verdict.action != Verdict::Action::kReject) {
      const bool fits = std::max(request.chunk_need, request.prompt_need) <= engine_.available();
      Explain(request.id, fits ? "the admission policy holds it back" : "the pool is too full",
              absl::StrFormat("; it needs %s to start and %s for its prompt, and %s are available",
                              FormatCount(request.chunk_need, "block"),
                              FormatCount(request.prompt_need), FormatCount(engine_.available())));
    }
    return verdict;
  }
  const BlockCount reserve = std::clamp<Blocks>(verdict.blocks, 0, kNever / 2);
  const BlockCount need =
      std::max<BlockCount>(request.chunk_need, reserve + request.idle_hit_blocks);
  if (need > engine_.available()) {
    Fail(
        "the admission policy \"%s\" admitted request %d, which needs %d blocks while %d are "
        "available; it must defer a request whose chunk_need is above engine.available()",
        rank_.admission.name, request.id, need.value(), engine_.available());
  }
  return Verdict::Admit(need - request.idle_hit_blocks);
}

void AdmissionGate::Tell(RequestTable::Departures& departures) {
  for (const RequestView& request : departures.preempted) policy_->OnPreempt(request, engine_);
  for (const RequestView& request : departures.finished) policy_->OnFinish(request, engine_);
  departures.preempted.clear();
  departures.finished.clear();
}

void AdmissionGate::Defer(const Verdict& verdict) {
  epoch_ = requests_.epoch();
  until_step_ = engine_.steps() + std::clamp<std::int64_t>(verdict.steps, 1, kNever / 2);
  until_time_ = verdict.time;
  until_available_ = verdict.blocks;
}

void AdmissionGate::FailNeverAdmitted(const ActiveRequest& request) const {
  Fail(
      "request %d (%d tokens) can make no progress: nothing is running, %d blocks are available, "
      "and the admission policy \"%s\" never admits it; a policy must admit or reject every "
      "request",
      request.id, request.num_tokens.value(), engine_.available(), rank_.admission.name);
}

void AdmissionGate::Explain(RequestId id, std::string_view cause, std::string_view detail) {
  if (id == explained_ && cause == explained_cause_) return;
  explained_ = id;
  explained_cause_ = cause;
  rank_.run.options.on_diagnostic(absl::StrFormat("%s, replica %d: request %d waits, since %s%s",
                                                  FormatDuration(engine_.now()), rank_.index, id,
                                                  std::string(cause), std::string(detail)));
}

}  // namespace kvsim::internal
