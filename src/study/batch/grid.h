// The combinations of a sweep, and their names.
#pragma once

#include <string>
#include <vector>

#include "kvsim/batch.h"
#include "kvsim/json.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// Every combination of the sweep's values, the last axis changing fastest. Throws Error if there
// are too many.
std::vector<Settings> Combinations(const Sweep& sweep);

// The values that `settings` has on the sweep's axes.
std::vector<Varied> VariedIn(const Settings& settings, const Sweep& sweep);

// One of those values as a user would write it, such as "20GiB".
std::string VariedText(const Varied& varied);

// "block-size=16 admission=vllm". Stored baselines name scenarios by it, so it must not change.
std::string VariedLabel(const std::vector<Varied>& varied);

// "tp" for "tensor-parallel-size": the setting's short flag, if it has one.
std::string ShortName(const std::string& name);

// A label with short names, which leaves out what `beside` has too.
std::string ShortLabel(const std::vector<Varied>& varied, const std::vector<Varied>& beside);

// By name.
Json ToJson(const std::vector<Varied>& varied);

// The values that the user gave, and the lists, as flags for ShellCommand.
Json GivenFlags(const Sweep& sweep);

}  // namespace kvsim::internal
