#include <algorithm>

#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

class VllmAdmission final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    return AdmitIfPromptFits(request, engine);
  }
  Verdict AdmitLoad(const Candidate& request, const EngineView& engine) override {
    return AdmitIfPromptFits(request, engine);
  }
};

}  // namespace

Verdict AdmitIfPromptFits(const Candidate& request, const EngineView& engine) {
  const EngineConfig& config = engine.config();
  Blocks need = request.chunk_need;
  if (config.scheduler.reserve_full_isl) need = std::max(need, request.prompt_need);
  if (engine.running() > 0) {
    const auto pool = static_cast<double>(config.cache.blocks.value_or(0));
    need += static_cast<Blocks>(config.scheduler.watermark * pool);
  }
  return need <= engine.available() ? Verdict::Admit() : Verdict::DeferUntilAvailable(need);
}

std::unique_ptr<AdmissionPolicy> MakeVllmAdmission() { return std::make_unique<VllmAdmission>(); }

}  // namespace kvsim::internal
