#pragma once

#include <memory>
#include <string>

#include "cache/eviction.h"
#include "policy/eviction/future.h"

namespace kvsim::internal {

// `future` must outlive the policy. Throws Error for an unknown name.
std::unique_ptr<EvictionPolicy> MakeEviction(const std::string& name, Future& future);

std::unique_ptr<EvictionPolicy> MakeLru();
std::unique_ptr<EvictionPolicy> MakeFifo();
std::unique_ptr<EvictionPolicy> MakeLfu();
std::unique_ptr<EvictionPolicy> MakeSlru();
std::unique_ptr<EvictionPolicy> MakeBelady(Future& future);

}  // namespace kvsim::internal
