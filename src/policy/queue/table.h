#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cache/path.h"
#include "kvsim/admission.h"

namespace kvsim::internal {

// A waiting request, and how much of it is cached.
struct QueueEntry {
  RequestId id = 0;
  Tokens hit = 0;
  const Path* path = nullptr;
  std::int64_t requests = 1;  // that it stands for, whose hits end at the same point
};

// The order of the waiting queue: by rank, lowest first, and within a rank by place in line.
struct QueueOrder {
  std::string_view name;
  std::string_view help;
  std::int32_t (*rank)(const RequestView&) = nullptr;
  // Whether the line is in order of arrival, whatever end a preempted request would join.
  bool by_arrival = false;
  // Reorders the line before each admission pass, unless it is longer than `longest_arranged`.
  void (*arrange)(std::span<QueueEntry>) = nullptr;
  std::size_t longest_arranged = 0;
  // Arranges a line of any length, given one QueueEntry for each point at which hits end.
  bool groups_by_hit = false;
};

// Without prefix caching, an order by hits is first come, first served. Throws Error for an unknown
// name.
const QueueOrder& QueueOrderOf(const EngineConfig& config);
// The same order where hits play no part.
const QueueOrder& Unarranged(const QueueOrder& order);

void ArrangeByLongestPrefix(std::span<QueueEntry> line);
void ArrangeByTreeWeight(std::span<QueueEntry> line);

}  // namespace kvsim::internal
