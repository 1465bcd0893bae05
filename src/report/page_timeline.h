// The page's main picture: runs over time.
#pragma once

#include <cstddef>
#include <string>

#include "kvsim/run.h"
#include "report/page.h"

namespace kvsim::internal {

// Three times as many still make a page of under 2 MB.
inline constexpr std::size_t kMostPagePoints = 2048;

// What page/timeline.js draws, in at most `points` intervals. Merging intervals keeps their peaks.
Json TimelineData(const RunResult& run, const std::string& label, std::size_t points);

// The reader can choose among `runs`, and sees `first` at first.
void AddTimelines(Page& page, Json runs, std::size_t first = 0);

}  // namespace kvsim::internal
