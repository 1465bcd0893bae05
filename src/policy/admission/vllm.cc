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
    if (engine.running() > 0) need += WatermarkBlocks(config);
    return need <= engine.available() ? Verdict::Admit() : Verdict::DeferUntilAvailable(need);
  }
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeVllmAdmission() { return std::make_unique<VllmAdmission>(); }

}  // namespace kvsim::internal
