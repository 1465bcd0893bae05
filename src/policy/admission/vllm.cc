#include <algorithm>

#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

class VllmAdmission final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    const EngineConfig& config = engine.config();
    Blocks need = request.chunk_need;
    if (config.scheduler.reserve_full_isl) need = std::max(need, request.prompt_need);
    if (engine.running() > 0)
      need += static_cast<Blocks>(config.scheduler.watermark *
                                  static_cast<double>(config.cache.blocks.value_or(0)));
    return need <= engine.available() ? Verdict::Admit() : Verdict::DeferUntilAvailable(need);
  }

  Verdict AdmitLoad(const Candidate& request, const EngineView& engine) override {
    return Admit(request, engine);
  }
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeVllmAdmission() { return std::make_unique<VllmAdmission>(); }

}  // namespace kvsim::internal
