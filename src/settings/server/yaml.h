#pragma once

#include <string>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/units.h"
#include "settings/server/server.h"

namespace kvsim::internal {

// The parser needs some hundred bytes of memory for each byte of nested text.
inline constexpr Bytes kMaxYamlConfigBytes = Bytes{128} << 10;
inline constexpr Bytes kMaxManifestBytes = Bytes{512} << 10;

// Each document, with its aliases and merge keys followed. Throws Error, as "NAME:LINE: cause".
std::vector<Json> ParseYamlDocuments(const std::string& text, const std::string& name);

// The flags that a server's config file stands for, with paths taken relative to it. Throws Error
// likewise.
std::vector<NamedValue> ReadServerConfig(const std::string& text, const std::string& name);

}  // namespace kvsim::internal
