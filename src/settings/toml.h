// Settings in TOML, for --config and for scenario files.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <vector>

#include "kvsim/settings.h"

namespace kvsim::internal {

// Throws Error, as "FILE:LINE: cause".
toml::table ReadToml(const std::string& path);

// "FILE:LINE" of something that ReadToml returned.
std::string Where(const toml::node& node);

// Sets `name` to a value, or to an array of them. Paths are taken relative to the file. Throws
// Error, as "FILE:LINE: cause". The name "serve" fills in, from a deployment as it is written, the
// settings that `sweep` lacks, and adds the files that it reads to `files`. The name "prefill"
// takes a table of the prefill side's settings.
void SetFromToml(std::string_view name, const toml::node& node, Sweep& sweep,
                 std::vector<std::string>* files = nullptr);

}  // namespace kvsim::internal
