// What the commands that make many runs share.
#pragma once

#include "cli/command.h"
#include "cli/progress.h"
#include "kvsim/batch.h"

namespace kvsim {

inline constexpr Option kJobsOption = {
    "jobs", "N", "Runs at once; results do not depend on it. [one per core]", "-j"};
inline constexpr Option kHtmlOption = {"html", "FILE",
                                       "Write the report as one page that opens offline."};

inline BatchOptions BatchOptionsOf(const Invocation& call, Progress& progress) {
  return {.threads = static_cast<int>(call.Count("jobs", 1, 1024).value_or(0)),
          .replay = {.policies = call.policies},
          .on_progress = [&progress](std::size_t done, std::size_t total) {
            progress.Show("running", static_cast<double>(done) / static_cast<double>(total));
          }};
}

inline int RepeatsOption(const Invocation& call) {
  return static_cast<int>(call.Count("repeats", 0, kMaxRepeats).value_or(0));
}

}  // namespace kvsim
