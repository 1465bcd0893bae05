#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kvsim/chat.h"
#include "kvsim/trace.h"
#include "kvsim/trace_builder.h"
#include "trace/assemble/block_size.h"
#include "trace/assemble/prefix_tree.h"
#include "trace/text/text_log.h"

namespace kvsim::internal {

// A trace while rows are being added: all that must wait until every row has been seen.
struct PendingTrace {
  struct Reference {
    RequestId request = 0;
    std::uint64_t id = 0;
    Nanos delay = 0;
  };
  // From this request on, its line is its id plus `offset`.
  struct LineJump {
    RequestId request = 0;
    std::int64_t offset = 0;
  };
  // A request's span in a distributed trace, and the span around it.
  struct Span {
    RequestId request = 0;
    std::uint64_t id = 0;
    std::optional<std::uint64_t> parent;
  };
  struct Session {
    std::int32_t number = 0;
    RequestId last_row = 0;
  };

  Trace trace;  // without arrivals or chains
  PrefixTree tree;
  TextLog texts;
  std::int64_t requests = 0;           // samples included
  std::vector<double> times;           // by request; NaN if it has none
  std::vector<RequestId> file_starts;  // by file
  absl::flat_hash_map<std::uint64_t, Session> sessions;
  absl::flat_hash_map<std::string, TenantId> tenants;
  absl::flat_hash_map<std::pair<std::string, std::string>, std::int32_t> salts;  // with adapters
  absl::flat_hash_map<std::pair<std::int32_t, std::int32_t>, std::int32_t> salted_scopes;
  bool has_token_ids = false;
  bool has_unused_hash_ids = false;  // beside spans

  // Each of these has entries only for the rows concerned, in row order.
  std::vector<LineJump> line_jumps;
  std::vector<IdCount> id_counts;
  std::vector<Reference> ids;
  std::vector<Reference> parents;
  std::vector<Reference> prerequisites;
  std::vector<std::pair<RequestId, Nanos>> waiting_turns;
  std::vector<std::pair<RequestId, std::int64_t>> samples;
  std::vector<Span> spans;
};

struct TextOptions {
  Tokenizer tokenizer;
  bool show_text = false;
};

// These do what TraceBuilder's methods do. AddRow returns the row's request.
void BeginFile(PendingTrace& pending, std::string name);
void ExpectRows(PendingTrace& pending, double share);
RequestId AddRow(PendingTrace& pending, const TraceRow& row);
Trace FinishTrace(PendingTrace& pending, const BuildOptions& options, const TextOptions& text = {});

inline void ShareNothing(Request& request) {
  request.chain = kNoChain;
  request.chain_tokens = 0;
}

// The warning that rows were dropped under --skip-bad-rows.
std::string BadRowsWarning(std::int64_t count, const std::string& first_fault);

}  // namespace kvsim::internal
