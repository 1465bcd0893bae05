#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "kvsim/error.h"
#include "kvsim/setting_sources.h"

namespace kvsim::internal {

inline Settings Served(const std::string& text, const Settings& flags = {}) {
  return ResolveSettings({.serve = text, .flags = {.fixed = flags}}).sweep.fixed;
}

inline Settings GoingOn() { return Settings().Set("ignore-unmodelled", "true"); }

// "name=value ...", by name.
inline std::string Given(const Settings& settings) {
  std::vector<std::string> pairs;
  for (const std::string& name : settings.Given())
    pairs.push_back(name + "=" + settings.ToText(name));
  std::ranges::sort(pairs);
  return absl::StrJoin(pairs, " ");
}

inline std::string Warnings(const Settings& settings) {
  return absl::StrJoin(settings.warnings(), "\n");
}

// Empty if there is none.
inline std::string ErrorOf(const std::string& text, const Settings& flags = {}) {
  try {
    Served(text, flags);
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace kvsim::internal
