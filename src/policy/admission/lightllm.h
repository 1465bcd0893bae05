#pragma once

#include <vector>

#include "kvsim/admission.h"

namespace kvsim::internal {

class LightllmAdmission final : public AdmissionPolicy {
 public:
  bool BeginPass(const EngineView& engine) override;
  Verdict Admit(const Candidate& request, const EngineView& engine) override;
  void OnFinish(const RequestView& request, const EngineView& engine) override;

  // A moving average of the outputs of finished requests.
  Tokens expected_output() const { return expected_output_; }
  // The most token slots in use at any later time, if `candidate` starts now.
  Tokens FuturePeak(const RequestView& candidate, const EngineView& engine);

 private:
  // A request holds `length` tokens, and gains one in each of its `steps_left`.
  struct Forecast {
    Tokens length;
    Tokens steps_left;
  };

  Forecast ForecastOf(const RequestView& request, const EngineConfig& config) const;
  void AddSlotsAtEnds(const GroupKind& kind, const EngineConfig& config);

  bool busy_ = false;
  Tokens expected_output_ = 2048;
  double weight_of_next_ = 0.5;
  std::vector<Forecast> forecasts_;    // the longest lasting first
  std::vector<double> slots_at_ends_;  // in use as each of those ends
};

}  // namespace kvsim::internal
