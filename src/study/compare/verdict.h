// What differs between the rows of a comparison, by more than chance would explain.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"

namespace kvsim::internal {

// A metric that rows are judged on. A gap is material if it exceeds both floors, and twice the
// range of the jittered repeats.
struct Measure {
  std::string_view metric;
  std::string_view name;
  bool higher_is_better = false;
  double least_gap = 0;
  double least_share = 0;  // of the larger value
  // Of chance events, whose noise is at least its square root even where jitter reorders nothing.
  bool is_count = false;
};

std::span<const Measure> Measures();

// `runs` are a comparison's rows, with their `varied`, `marks` and `spread`.
Json VerdictOn(const Json& runs);

// Whether a row of a comparison has a mark of this kind.
bool HasMark(const Json& run, std::string_view kind);

}  // namespace kvsim::internal
