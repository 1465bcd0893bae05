// Settings in TOML, for --config and for scenario files.
#pragma once

#include <toml++/toml.h>

#include <string>

#include "kvsim/settings.h"

namespace kvsim::internal {

// Throws Error, as "FILE:LINE: cause".
toml::table ReadToml(const std::string& path);

// "FILE:LINE" of something that ReadToml returned.
std::string Where(const toml::node& node);

// Sets `name` to a value, or to an array of them. Paths are taken relative to the file. Throws
// Error, as "FILE:LINE: cause". The name "serve" fills in, from a server's command line, the
// settings that `sweep` lacks. The name "prefill" takes a table of the prefill side's settings.
void SetFromToml(std::string_view name, const toml::node& node, Sweep& sweep);

}  // namespace kvsim::internal
