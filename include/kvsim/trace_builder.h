// Makes a Trace from rows in memory. Every reader and generator ends here.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim {

inline constexpr std::int64_t kMaxRequests = 50'000'000;
inline constexpr std::int64_t kMaxSamples = 4096;

// Tokens from the end of the span before up to `end`. Spans with one id are the same text.
struct TokenSpan {
  std::uint64_t id = 0;
  Tokens end = 0;
};

struct TraceRow {
  std::optional<double> time;  // in BuildOptions::time_unit, from any origin
  Tokens prompt = 0;
  Tokens output = 0;
  Tokens max_tokens = 0;  // 0 if the client gave no cap
  std::int32_t priority = 0;
  std::int64_t samples = 1;  // becomes this many requests with one prompt

  // What it shares with other rows, told by the first of these that is not empty. Rows share only
  // while all their ids so far are equal. Spans and token ids may run on into the output.
  std::span<const TokenSpan> spans;
  std::span<const std::uint64_t> hash_ids;  // one for each block of the prompt
  std::span<const std::uint64_t> token_ids;
  std::int32_t scope = 0;  // ids in different scopes are unrelated
  // Rows share nothing unless both of these are the same.
  std::string_view cache_salt;
  std::string_view adapter;

  // Labels, of which only equality matters.
  std::optional<std::uint64_t> session;
  std::optional<std::uint64_t> id;
  std::optional<std::uint64_t> parent;  // the id of the turn before; else its session tells

  // It is sent no earlier than `delay` after these have ended.
  bool waits_for_last_turn = false;
  std::span<const std::uint64_t> wait_for;  // ids
  Nanos delay = 0;

  // For Trace::log. What is empty is unknown.
  std::string_view name;  // the log's own id for the request
  std::string_view tenant;
  std::optional<Tokens> cached_tokens;
  std::optional<Nanos> ttft;
  std::optional<Nanos> latency;

  std::int64_t line = 0;  // for messages; by default the row's number, from 1
};

struct BuildOptions {
  Nanos time_unit = kMillisecond;
  std::optional<Nanos> time_origin;  // the date of a row's time of 0, if times are dates
  std::optional<Tokens> block_size;  // of a hash id; by default the id counts tell
  std::optional<Tokens> usual_block_size = 512;  // taken if the id counts allow it
  // Where ids do not tell, cached tokens do, or else a turn that is long enough continues the last.
  bool link_turns = true;
  bool reuse_outputs = true;  // a turn shares the output of the one that it continues
  bool skip_bad_rows = false;
};

//   TraceBuilder builder;
//   builder.Add({.time = 0, .prompt = 64, .output = 33, .session = 1});
//   builder.Add({.time = 900, .prompt = 120, .output = 5, .session = 1});
//   Trace trace = builder.Finish();
class TraceBuilder {
 public:
  TraceBuilder();
  TraceBuilder(TraceBuilder&&) noexcept;
  TraceBuilder& operator=(TraceBuilder&&) noexcept;
  ~TraceBuilder();

  // Names the file that the next rows come from.
  void BeginFile(std::string name);

  // A hint that the rows so far are this share of all, which saves copying as the trace grows.
  void Expect(double share);

  // Keeps no reference to the row. Throws Error, and adds nothing, if a value is out of range.
  void Add(const TraceRow& row);

  // Throws Error if there are no rows, or if they contradict each other. Call it once.
  Trace Finish(const BuildOptions& options = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kvsim
