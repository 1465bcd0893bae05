#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "base/huge_pages.h"
#include "kvsim/trace_builder.h"
#include "trace/draft.h"

namespace kvsim {

using namespace internal;

namespace {

[[noreturn, gnu::noinline]] void FailRange(const char* what, std::int64_t value, std::int64_t low,
                                           std::int64_t high) {
  Fail("%s must be from %d to %d, got %d", what, low, high, value);
}

void CheckRange(const char* what, std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value < low || value > high) FailRange(what, value, low, high);
}

void CheckRow(const TraceRow& row) {
  CheckRange("the prompt length", row.prompt, 1, kMaxTokens);
  CheckRange("the output length", row.output, 1, kMaxTokens);
  CheckRange("the output cap", row.max_tokens, 0, kMaxTokens);
  CheckRange("the number of samples", row.samples, 1, kMaxSamples);
  CheckRange("the delay in nanoseconds", row.delay, 0, kMaxTime);
  CheckRange("the number of hash ids", std::ssize(row.hash_ids), 0, kMaxTokens);
  CheckRange("the number of token ids", std::ssize(row.token_ids), 0, row.prompt + row.output);
  if (row.time && !std::isfinite(*row.time)) Fail("the time must be finite, got %f", *row.time);
  Tokens end = 0;
  for (const TokenSpan& span : row.spans) {
    CheckRange("the end of a span", span.end, end + 1, row.prompt + row.output);
    end = span.end;
  }
}

void AddPath(Draft& draft, const TraceRow& row, RequestId id) {
  Request& request = draft.trace.requests[id];
  if (!row.spans.empty()) {
    request.chain = draft.tree.InsertSpans(row.spans, row.scope);
    request.chain_tokens = static_cast<std::int32_t>(row.spans.back().end);
    draft.has_unused_hash_ids |= !row.hash_ids.empty();
  } else if (!row.hash_ids.empty()) {
    request.chain = draft.tree.InsertBlocks(row.hash_ids, row.scope);
    draft.id_counts.push_back({id, request.prompt, static_cast<std::int32_t>(row.hash_ids.size())});
  } else if (!row.token_ids.empty()) {
    request.chain = draft.tree.InsertTokens(row.token_ids, row.scope);
    request.chain_tokens = static_cast<std::int32_t>(row.token_ids.size());
    draft.has_token_ids = true;
  }
}

void AddLinks(Draft& draft, const TraceRow& row, RequestId id) {
  if (row.session) {
    const Draft::Session fresh{static_cast<std::int32_t>(draft.sessions.size()), id};
    Draft::Session& session = draft.sessions.try_emplace(*row.session, fresh).first->second;
    draft.trace.requests[id].session = session.number;
    if (row.waits_for_last_turn) {
      draft.waiting_turns.emplace_back(id, row.delay);
      if (!row.time) draft.times[id] = draft.times[session.last_row];
    }
    session.last_row = id;
  }
  if (row.id) draft.ids.push_back({id, *row.id});
  if (row.parent) draft.parents.push_back({id, *row.parent});
  for (const std::uint64_t other : row.wait_for) {
    draft.prerequisites.push_back({id, other, row.delay});
  }
  if (row.samples > 1) draft.samples.emplace_back(id, row.samples);
}

}  // namespace

struct TraceBuilder::State {
  Draft draft;
  std::int64_t requests = 0;  // samples included
};

TraceBuilder::TraceBuilder() : state_(std::make_unique<State>()) {}
TraceBuilder::TraceBuilder(TraceBuilder&&) noexcept = default;
TraceBuilder& TraceBuilder::operator=(TraceBuilder&&) noexcept = default;
TraceBuilder::~TraceBuilder() = default;

void TraceBuilder::BeginFile(std::string name) {
  Draft& draft = state_->draft;
  draft.trace.files.push_back(std::move(name));
  draft.file_starts.push_back(static_cast<RequestId>(draft.trace.requests.size()));
}

void TraceBuilder::Expect(double share) {
  constexpr double kMostGrowth = 64;
  Draft& draft = state_->draft;
  const auto rows = static_cast<double>(draft.times.size());
  const double growth = std::min(1 / share, kMostGrowth);
  if (rows * std::min(growth, 2.0) <= static_cast<double>(draft.times.capacity())) return;
  const auto reserve = [growth](auto& items) {
    ReserveLarge(items,
                 static_cast<std::size_t>(static_cast<double>(items.size()) * growth * 1.25));
  };
  reserve(draft.trace.requests);
  reserve(draft.times);
  reserve(draft.id_counts);
  draft.tree.Grow(growth);
}

void TraceBuilder::Add(const TraceRow& row) {
  CheckRow(row);
  CheckRange("the number of requests", state_->requests + row.samples, 1, kMaxRequests);
  state_->requests += row.samples;

  Draft& draft = state_->draft;
  const auto id = static_cast<RequestId>(draft.trace.requests.size());
  draft.trace.requests.push_back({.prompt = static_cast<std::int32_t>(row.prompt),
                                  .output = static_cast<std::int32_t>(row.output),
                                  .max_tokens = static_cast<std::int32_t>(row.max_tokens),
                                  .priority = row.priority});
  draft.times.push_back(row.time.value_or(std::numeric_limits<double>::quiet_NaN()));
  const std::int64_t offset = row.line > 0 ? row.line - id : 1;
  if (id == 0 || draft.line_jumps.back().offset != offset) draft.line_jumps.push_back({id, offset});
  AddPath(draft, row, id);
  AddLinks(draft, row, id);
}

Trace TraceBuilder::Finish(const BuildOptions& options) {
  const std::unique_ptr<State> state = std::exchange(state_, std::make_unique<State>());
  return FinishDraft(state->draft, options);
}

}  // namespace kvsim
