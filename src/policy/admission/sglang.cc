#include <memory>

#include "policy/admission/builtin.h"

namespace kvsim::internal {
namespace {

// SGLang's rule reads all its pools and its tree, so it is a part of its planner: PrefillBudget.
// That planner asks this policy about arrivals only.
class SglangAdmission final : public AdmissionPolicy {
 public:
  Verdict Admit(const Candidate& /*request*/, const EngineView& /*engine*/) override {
    return Verdict::Defer();
  }
};

}  // namespace

std::unique_ptr<AdmissionPolicy> MakeSglangAdmission() {
  return std::make_unique<SglangAdmission>();
}

}  // namespace kvsim::internal
