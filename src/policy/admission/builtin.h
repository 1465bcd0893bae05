#pragma once

#include <memory>

#include "kvsim/admission.h"

namespace kvsim::internal {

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
