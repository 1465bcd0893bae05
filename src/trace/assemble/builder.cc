#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/fail.h"
#include "base/huge_pages.h"
#include "base/text.h"
#include "kvsim/trace_builder.h"
#include "trace/assemble/pending_trace.h"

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
  if (row.cached_tokens) CheckRange("the cached tokens", *row.cached_tokens, 0, row.prompt);
  if (row.ttft) CheckRange("the TTFT in nanoseconds", *row.ttft, 0, kMaxTime);
  if (row.latency) CheckRange("the latency in nanoseconds", *row.latency, 0, kMaxTime);
  Tokens end = 0;
  for (const TokenSpan& span : row.spans) {
    CheckRange("the end of a span", span.end, end + 1, row.prompt + row.output);
    end = span.end;
  }
}

// The scope of a row that has a salt or an adapter. It is below 0, where no other row's is.
std::int32_t AddSalt(PendingTrace& pending, const TraceRow& row, RequestId id) {
  const auto number = [](auto& numbers, auto key) {
    return numbers.try_emplace(std::move(key), static_cast<std::int32_t>(numbers.size()))
        .first->second;
  };
  const std::int32_t salt =
      number(pending.salts, std::pair<std::string, std::string>(row.cache_salt, row.adapter));
  pending.trace.log.salts.Set(id, salt);
  return std::numeric_limits<std::int32_t>::min() +
         number(pending.salted_scopes, std::pair(row.scope, salt));
}

void AddPath(PendingTrace& pending, const TraceRow& row, RequestId id) {
  const bool is_salted = !row.cache_salt.empty() || !row.adapter.empty();
  const std::int32_t scope = is_salted ? AddSalt(pending, row, id) : row.scope;
  Request& request = pending.trace.requests[id];
  if (!row.spans.empty()) {
    request.chain = pending.tree.InsertSpans(row.spans, scope);
    request.chain_tokens = static_cast<std::int32_t>(row.spans.back().end);
    pending.has_unused_hash_ids |= !row.hash_ids.empty();
  } else if (!row.hash_ids.empty()) {
    request.chain = pending.tree.InsertBlocks(row.hash_ids, scope);
    pending.id_counts.push_back(
        {id, request.prompt, static_cast<std::int32_t>(row.hash_ids.size())});
  } else if (!row.token_ids.empty()) {
    request.chain = pending.tree.InsertTokens(row.token_ids, scope);
    request.chain_tokens = static_cast<std::int32_t>(row.token_ids.size());
    pending.has_token_ids = true;
  }
}

void AddLinks(PendingTrace& pending, const TraceRow& row, RequestId id) {
  if (row.session) {
    const PendingTrace::Session fresh{static_cast<std::int32_t>(pending.sessions.size()), id};
    PendingTrace::Session& session =
        pending.sessions.try_emplace(*row.session, fresh).first->second;
    pending.trace.requests[id].session = session.number;
    if (row.waits_for_last_turn) {
      pending.waiting_turns.emplace_back(id, row.delay);
      if (!row.time) pending.times[id] = pending.times[session.last_row];
    }
    session.last_row = id;
  }
  if (row.id) pending.ids.push_back({id, *row.id});
  if (row.parent) pending.parents.push_back({id, *row.parent});
  for (const std::uint64_t other : row.wait_for) {
    pending.prerequisites.push_back({id, other, row.delay});
  }
  if (row.samples > 1) pending.samples.emplace_back(id, row.samples);
}

void AddToLog(PendingTrace& pending, const TraceRow& row, RequestId id) {
  TraceLog& log = pending.trace.log;
  if (!row.name.empty()) log.ids.Set(id, row.name);
  if (!row.tenant.empty()) {
    const auto [tenant, is_new] = pending.tenants.try_emplace(
        ToAbsl(row.tenant), static_cast<TenantId>(log.tenant_names.size()));
    if (is_new) log.tenant_names.emplace_back(row.tenant);
    log.tenants.Set(id, tenant->second);
  }
  if (row.cached_tokens) log.cached_tokens.Set(id, static_cast<std::int32_t>(*row.cached_tokens));
  if (row.ttft) log.ttft.Set(id, *row.ttft);
  if (row.latency) log.latency.Set(id, *row.latency);
}

}  // namespace

void internal::BeginFile(PendingTrace& pending, std::string name) {
  pending.trace.files.push_back(std::move(name));
  pending.file_starts.push_back(static_cast<RequestId>(pending.trace.requests.size()));
}

void internal::ExpectRows(PendingTrace& pending, double share) {
  constexpr double kMostGrowth = 64;
  const auto rows = static_cast<double>(pending.times.size());
  const double growth = std::min(1 / share, kMostGrowth);
  if (rows * std::min(growth, 2.0) <= static_cast<double>(pending.times.capacity())) return;
  const auto reserve = [growth](auto& items) {
    ReserveLarge(items,
                 static_cast<std::size_t>(static_cast<double>(items.size()) * growth * 1.25));
  };
  reserve(pending.trace.requests);
  reserve(pending.times);
  reserve(pending.id_counts);
  pending.tree.Grow(growth);
}

RequestId internal::AddRow(PendingTrace& pending, const TraceRow& row) {
  CheckRow(row);
  CheckRange("the number of requests", pending.requests + row.samples, 1, kMaxRequests);
  pending.requests += row.samples;

  const auto id = static_cast<RequestId>(pending.trace.requests.size());
  pending.trace.requests.push_back({.prompt = static_cast<std::int32_t>(row.prompt),
                                    .output = static_cast<std::int32_t>(row.output),
                                    .max_tokens = static_cast<std::int32_t>(row.max_tokens),
                                    .priority = row.priority});
  pending.times.push_back(row.time.value_or(std::numeric_limits<double>::quiet_NaN()));
  const std::int64_t offset = row.line > 0 ? row.line - id : 1;
  if (id == 0 || pending.line_jumps.back().offset != offset) {
    pending.line_jumps.push_back({id, offset});
  }
  AddPath(pending, row, id);
  AddLinks(pending, row, id);
  AddToLog(pending, row, id);
  return id;
}

struct TraceBuilder::State : PendingTrace {};

TraceBuilder::TraceBuilder() : state_(std::make_unique<State>()) {}
TraceBuilder::TraceBuilder(TraceBuilder&&) noexcept = default;
TraceBuilder& TraceBuilder::operator=(TraceBuilder&&) noexcept = default;
TraceBuilder::~TraceBuilder() = default;

void TraceBuilder::BeginFile(std::string name) { internal::BeginFile(*state_, std::move(name)); }
void TraceBuilder::Expect(double share) { ExpectRows(*state_, share); }
void TraceBuilder::Add(const TraceRow& row) { AddRow(*state_, row); }

Trace TraceBuilder::Finish(const BuildOptions& options) {
  return FinishTrace(*std::exchange(state_, std::make_unique<State>()), options);
}

}  // namespace kvsim
