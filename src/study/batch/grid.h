// The combinations of a sweep, and their names.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// Every combination of the sweep's values, the last axis changing fastest. Throws Error if there
// are too many.
std::vector<Settings> Combinations(const Sweep& sweep);

// The values that `settings` has on the sweep's axes, by name.
Json VariedIn(const Settings& settings, const Sweep& sweep);

// One of those values as a user would write it, such as "20GiB".
std::string VariedText(std::string_view name, const Json& value);

// "block-size=16 admission=vllm", for what VariedIn returned.
std::string VariedLabel(const Json& varied);

}  // namespace kvsim::internal
