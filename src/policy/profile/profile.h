// An engine's release as data: its defaults, its policies and its rule switches.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "kvsim/engine_rules.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// Major and minor. Patch releases change no rule.
using ReleaseNumber = std::array<int, 2>;

// A setting's default, as a user would write it. Policies are named by their settings too.
struct ProfileDefault {
  std::string_view setting;
  std::string_view value;
  Bytes from_memory = 0;        // if above 0, only on a GPU that is known to have this much
  std::string_view except_gpu;  // and whose name does not start so
};

struct EngineProfile {
  std::string_view engine;   // as in --engine
  std::string_view title;    // "vLLM"
  ReleaseNumber since{};     // the oldest release that the row stands for
  std::string_view release;  // whose own code the rules equal; empty if there is none
  // The defaults are those of the table of settings, then those of `base`, then these, in order.
  const EngineProfile* base = nullptr;
  std::span<const ProfileDefault> defaults;
  std::span<const std::string_view> lacks;  // settings that only later releases have
  EngineRules rules;
};

// Each engine's rows, newest first.
std::span<const EngineProfile* const> EngineProfiles();

// The release that a user asked for, and the row that stands for it.
struct EngineRelease {
  const EngineProfile* profile = nullptr;
  std::string version;  // "0.33"; empty for an engine whose releases are not told apart
  std::string caveat;   // says so if the rules are those of another release

  // "vLLM 0.33.0": whose rules are followed.
  std::string Followed() const;
};

// `version` is such as "0.33" or "v0.33.1rc1"; empty is the newest. Throws Error.
EngineRelease FindEngineRelease(std::string_view engine = "vllm", std::string_view version = "");

}  // namespace kvsim::internal
