#include <algorithm>
#include <memory>

#include "kvsim/admission.h"
#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

// How long the engine would take over that many prompt tokens, beside the requests that decode.
Nanos TimeToPrefill(Tokens tokens, const EngineView& engine) {
  const Tokens budget = engine.config().scheduler.max_num_batched_tokens;
  const Tokens chunk = std::max<Tokens>(budget - static_cast<Tokens>(engine.running()), 1);
  const double time =
      static_cast<double>(RoundDown(tokens, chunk)) / static_cast<double>(chunk) *
          static_cast<double>(engine.StepTimeWith(chunk)) +
      static_cast<double>(tokens % chunk > 0 ? engine.StepTimeWith(tokens % chunk) : 0);
  return static_cast<Nanos>(std::min<double>(time, kMaxTime));
}

// Turns a request away once its first token is predicted to come after the target. Requests that
// have begun are never shed.
class TtftShedding final : public AdmissionPolicy {
 public:
  // Hits are not known yet, so on arrival a request is shed only if a queue stands that has already
  // been waiting, and that alone would take longer than the target.
  OutputCap OnArrival(const RequestView& request, const EngineView& engine) override {
    const Nanos target = engine.config().scheduler.ttft_target;
    const bool is_late = engine.waiting() > 0 &&
                         TimeToPrefill(engine.totals().waiting_tokens, engine) > target &&
                         std::ranges::any_of(engine.Waiting(1), [&](const RequestView& head) {
                           return engine.now() - head.arrival > target / 2;
                         });
    return {is_late ? 0 : request.max_tokens};
  }

  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    if (request.preemptions > 0) return AdmitIfPromptFits(request, engine);
    // Its first step comes after the one that is running.
    const Nanos predicted = engine.now() - request.arrival + engine.StepTimeWith(0) +
                            TimeToPrefill(request.length() - request.hit, engine);
    if (predicted > engine.config().scheduler.ttft_target) return Verdict::Reject();
    const Verdict verdict = AdmitIfPromptFits(request, engine);
    return verdict.action == Verdict::Action::kAdmit ? verdict : Verdict::Defer();
  }
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeTtftShedding() { return std::make_unique<TtftShedding>(); }

}  // namespace kvsim::internal
