// What the commands that make many runs share.
#pragma once

#include "base/fail.h"
#include "cli/command.h"
#include "cli/log.h"
#include "cli/progress_bar.h"
#include "kvsim/batch.h"

namespace kvsim::internal {

inline constexpr Option kJobsOption = {
    "jobs", "N", "Runs at once; results do not depend on it. [one per core]", "-j"};
inline constexpr Option kHtmlOption = {"html", "FILE",
                                       "Write the report as one page that opens offline."};
inline constexpr Option kVerboseOption = {
    "verbose", "", "Log each run as a command, which kvsim run -v explains.", "-v"};
inline constexpr Option kRayOption = {
    "ray", "ADDRESS", "Run on this Ray cluster, or on auto. Needs the Python package's kvsim."};

// The part of the embedder that `option` needs. Throws Error if the embedder has none.
template <typename Function>
Function FromEmbedder(Function function, std::string_view option) {
  if (!function) Fail("--%s needs the kvsim of the Python package; see docs/python.md", option);
  return function;
}

inline BatchOptions BatchOptionsOf(const Invocation& call, ProgressBar& progress) {
  BatchOptions options = call.Batch();
  options.threads = static_cast<int>(call.Count("jobs", 1, 1024).value_or(0));
  options.on_progress = [&progress](std::size_t done, std::size_t total) {
    progress.Show("running", static_cast<double>(done) / static_cast<double>(total));
  };
  if (call.Has("verbose")) {
    options.on_progress = nullptr;
    options.on_diagnostic = LogDebug;
  }
  if (const std::optional<std::string> address = call.Value("ray")) {
    options.executor = FromEmbedder(call.embedder.connect_to_ray, "ray")(*address);
  }
  return options;
}

inline int RepeatsOption(const Invocation& call, int usual) {
  return static_cast<int>(call.Count("repeats", 0, kMaxRepeats).value_or(usual));
}

}  // namespace kvsim::internal
