#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "kvsim/check.h"

namespace kvsim::internal {

inline std::int64_t CountOf(ScenarioResult::Verdict status,
                            std::span<const ScenarioResult> scenarios) {
  return std::ranges::count(scenarios, status, &ScenarioResult::status);
}

// The document that `kvsim check --json` prints.
Json CheckJson(const CheckResult& result, const Settings& overrides);

}  // namespace kvsim::internal
