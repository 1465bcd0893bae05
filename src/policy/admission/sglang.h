#pragma once

#include <cstdint>
#include <optional>

#include "kvsim/admission.h"

namespace kvsim::internal {

class SglangAdmission final : public AdmissionPolicy {
 public:
  bool BeginPass(const EngineView& engine) override { return !full_ || engine.running() == 0; }
  Verdict Admit(const Candidate& request, const EngineView& engine) override;
  OutputCap OnArrival(const RequestView& request, const EngineView& engine) override;
  void OnFinish(const RequestView& request, const EngineView& engine) override;
  void OnPreempt(const RequestView& request, const EngineView& engine) override;

  // The share of the running requests' remaining output for which room is left.
  double Ratio(const EngineView& engine) const;
  // The tokens that this pass may still give away.
  double Budget(const EngineView& engine) const;

 private:
  bool full_ = false;
  // The ratio was last set to this, or to its first value if absent, and has decayed since.
  std::optional<double> ratio_set_;
  std::int64_t ratio_set_at_ = 0;
};

}  // namespace kvsim::internal
