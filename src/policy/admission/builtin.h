#pragma once

#include <algorithm>
#include <memory>

#include "kvsim/admission.h"

namespace kvsim::internal {

// vLLM's rule, on which other policies may build.
Verdict AdmitIfPromptFits(const Candidate& request, const EngineView& engine);

// Whether running requests give blocks back as they go: those of windows, and of cached states.
inline bool DropsBlocks(const CacheConfig& cache) {
  return std::ranges::any_of(cache.paging.kinds, [&](const GroupKind& kind) {
    return kind.retention == Retention::kState ? cache.prefix_caching
                                               : kind.retention != Retention::kFull;
  });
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
std::unique_ptr<AdmissionPolicy> MakeFairShare();
std::unique_ptr<AdmissionPolicy> MakeTtftShedding();

}  // namespace kvsim::internal
