#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "kvsim/error.h"
#include "kvsim/trace_reader.h"
#include "kvsim/trace_writer.h"

namespace kvsim::internal {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Arrival in milliseconds, prompt, output.
using Rows = std::vector<std::tuple<double, int, int>>;

inline Trace Parsed(std::string_view text, const ReadOptions& options = {}) {
  return *ParseTrace(text, options, "f");
}

inline Rows RowsOf(const Trace& trace) {
  Rows rows;
  for (const Request& request : trace.requests) {
    rows.emplace_back(static_cast<double>(request.arrival) / kMillisecond, request.prompt,
                      request.output);
  }
  return rows;
}

// Request, the one that it waits for, and the delay in milliseconds.
inline std::vector<std::tuple<int, int, Nanos>> WaitsOf(const Trace& trace) {
  std::vector<std::tuple<int, int, Nanos>> waits;
  waits.reserve(trace.dependencies.size());
  for (const auto& [request, after, delay] : trace.dependencies) {
    waits.emplace_back(request, after, delay / kMillisecond);
  }
  return waits;
}

inline std::string MessageOf(const auto& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline std::string FaultIn(std::string_view text, const ReadOptions& options = {}) {
  return MessageOf([&] { Parsed(text, options); });
}

inline std::string Written(const Trace& trace) {
  std::string text;
  WriteTrace(trace, [&text](std::string_view row) { text += row; });
  return text;
}

// The chains of a request's path from the root, each with the token at which the path leaves it.
inline std::vector<std::pair<ChainId, int>> PathOf(const Trace& trace, RequestId id) {
  std::vector<std::pair<ChainId, int>> path;
  int end = trace.requests[id].chain_tokens;
  for (ChainId at = trace.requests[id].chain; at != kNoChain; at = trace.chains[at].parent) {
    path.emplace(path.begin(), at, end);
    end = trace.chains[at].start;
  }
  return path;
}

// How many tokens two requests have in common.
inline int Shared(const Trace& trace, RequestId a, RequestId b) {
  const auto first = PathOf(trace, a);
  const auto second = PathOf(trace, b);
  int shared = 0;
  for (std::size_t i = 0; i < std::min(first.size(), second.size()); ++i) {
    if (first[i].first == second[i].first) shared = std::min(first[i].second, second[i].second);
  }
  return shared;
}

}  // namespace kvsim::internal
