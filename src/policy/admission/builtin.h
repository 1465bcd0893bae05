#pragma once

#include <memory>

#include "kvsim/admission.h"

namespace kvsim::internal {

// The available blocks that vLLM keeps from a new request while others run.
inline Blocks WatermarkBlocks(const EngineConfig& config) {
  return static_cast<Blocks>(config.scheduler.watermark *
                             static_cast<double>(config.cache.blocks.value_or(0)));
}

// docs/policies.md says what each matches of its engine.
std::unique_ptr<AdmissionPolicy> MakeVllmAdmission();
std::unique_ptr<AdmissionPolicy> MakeSglangAdmission();
std::unique_ptr<AdmissionPolicy> MakeTrtllmNoEvict();
std::unique_ptr<AdmissionPolicy> MakeTrtllmMaxUtilization();
std::unique_ptr<AdmissionPolicy> MakeStaticBatch();
std::unique_ptr<AdmissionPolicy> MakeLightllmAdmission();
std::unique_ptr<AdmissionPolicy> MakeOrcaMax();
std::unique_ptr<AdmissionPolicy> MakeOrcaPow2();
std::unique_ptr<AdmissionPolicy> MakeOrcaOracle();

}  // namespace kvsim::internal
