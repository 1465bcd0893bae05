// The values that a scenario file's tolerances are measured from. docs/check.md has the format.
#pragma once

#include <map>
#include <string>

namespace kvsim::internal {

// By scenario, then by metric.
using Baseline = std::map<std::string, std::map<std::string, double>>;

// "gate.baseline.json" for "gate.toml".
std::string BaselinePath(const std::string& scenario_file);

// Empty if there is no such file. Throws Error.
Baseline ReadBaseline(const std::string& path);

// One value a line, in the order of their names.
std::string BaselineText(const Baseline& baseline);

}  // namespace kvsim::internal
