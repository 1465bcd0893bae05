#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "kvsim/trace_writer.h"
#include "trace/arrivals.h"
#include "trace/reuse.h"

namespace kvsim {
namespace {

// Text would need an id for each token.
bool HasHashIds(const Trace& trace) {
  return trace.block_size && trace.sharing_source != SharingSource::kText;
}

// What a reader must be told so as not to judge the trace afresh.
std::string ConversionMarks(const Trace& trace) {
  std::string marks;
  if (trace.clock == TraceClock::kPaced) marks += R"(,"kvsim_clock":"paced")";
  if (trace.clock == TraceClock::kExact && internal::CoarseTick(trace))
    marks += R"(,"kvsim_clock":"exact")";
  if (trace.sharing_source != SharingSource::kIds) {
    absl::StrAppendFormat(&marks, R"(,"kvsim_sharing":"%s")",
                          internal::SharingName(trace.sharing_source));
  }
  return marks;
}

// Whether hash ids alone can say what every request shares.
bool FitsBlocks(const Trace& trace) {
  if (!HasHashIds(trace)) return !trace.knows_sharing;
  const Tokens size = *trace.block_size;
  return std::ranges::all_of(trace.chains, [size](Chain c) { return c.start % size == 0; }) &&
         std::ranges::all_of(trace.requests, [size](const Request& request) {
           return request.chain_tokens == request.prompt ||
                  (request.chain_tokens < request.prompt && request.chain_tokens % size == 0);
         });
}

class RowWriter {
 public:
  explicit RowWriter(const Trace& trace)
      : trace_(trace),
        with_spans_(!FitsBlocks(trace)),
        marks_(ConversionMarks(trace)),
        waits_(trace.dependencies),
        block_ids_(trace.chains.size()) {
    std::ranges::stable_sort(waits_, {}, &Dependency::request);
    const auto in_session = [](const Request& request) { return request.session != kNoSession; };
    versioned_ = with_spans_ || !trace.log.cached_tokens.empty() ||
                 std::ranges::any_of(trace.requests, in_session);
  }

  const std::string& Row(RequestId id) {
    const Request& request = trace_.requests[id];
    row_.assign(1, '{');
    if (trace_.has_times) AddMillis(R"("timestamp":)", request.arrival).push_back(',');
    absl::StrAppend(&row_, R"("input_length":)", request.prompt, R"(,"output_length":)",
                    request.output);
    FindPath(request);
    if (HasHashIds(trace_)) AddHashIds(request, trace_.block_size.value_or(1));
    absl::StrAppend(&row_, R"(,"trace_block_size":)", trace_.block_size.value_or(1));
    if (request.max_tokens > 0) absl::StrAppend(&row_, R"(,"max_tokens":)", request.max_tokens);
    if (request.priority != 0) absl::StrAppend(&row_, R"(,"priority":)", request.priority);
    if (request.session != kNoSession) {
      // To other tools, session_id means that turns wait for each other.
      absl::StrAppend(&row_, waits_.empty() ? R"(,"session":)" : R"(,"session_id":)",
                      request.session);
    }
    if (!waits_.empty()) AddWaits(id);
    if (with_spans_) AddSpans(request, id);
    AddLog(id);
    row_ += marks_;
    row_ += versioned_ ? ",\"kvsim\":1}\n" : "}\n";
    return row_;
  }

 private:
  struct Step {
    ChainId chain;
    Tokens end;
  };

  std::string& AddMillis(const char* key, Nanos time) {
    absl::StrAppend(&row_, key, time / kMillisecond);
    if (time % kMillisecond == 0) return row_;
    absl::StrAppendFormat(&row_, ".%06d", time % kMillisecond);
    return row_.erase(row_.find_last_not_of('0') + 1);
  }

  void FindPath(const Request& request) {
    path_.clear();
    Tokens end = request.chain_tokens;
    for (ChainId chain = request.chain; chain != kNoChain; chain = trace_.chains[chain].parent) {
      path_.push_back({chain, end});
      end = trace_.chains[chain].start;
    }
    std::ranges::reverse(path_);
  }

  // A block is named after the chain that holds its last token. The last block of a prompt whose
  // output is reused is its own, as it would be if outputs were not.
  void AddHashIds(const Request& request, Tokens size) {
    row_ += R"(,"hash_ids":[)";
    const std::int64_t blocks = CeilDiv(request.prompt, size);
    std::int64_t block = 0;
    for (const auto [chain, end] : path_) {
      std::vector<std::int64_t>& ids = block_ids_[chain];
      const bool to_the_end = end == request.prompt && end == request.chain_tokens;
      const std::int64_t last = to_the_end ? blocks : std::min<Tokens>(end, request.prompt) / size;
      for (std::size_t place = 0; block < last; ++block, ++place) {
        if (place == ids.size()) ids.push_back(next_id_++);
        absl::StrAppend(&row_, ids[place], ",");
      }
    }
    for (; block < blocks; ++block) absl::StrAppend(&row_, next_id_++, ",");
    row_.back() = ']';
  }

  void AddSpans(const Request& request, RequestId id) {
    row_ += R"(,"spans":[)";
    for (const auto [chain, end] : path_) absl::StrAppend(&row_, chain, ",", end, ",");
    if (path_.empty()) absl::StrAppend(&row_, trace_.chains.size() + id, ",", request.prompt, ",");
    row_.back() = ']';
  }

  // Tenants and salts become numbers. The log's ids and dates are left out.
  void AddLog(RequestId id) {
    const TraceLog& log = trace_.log;
    if (const auto tenant = log.tenants[id]) absl::StrAppend(&row_, R"(,"tenant":)", *tenant);
    if (const auto salt = log.salts[id]) absl::StrAppend(&row_, R"(,"cache_salt":)", *salt);
    if (const auto cached = log.cached_tokens[id])
      absl::StrAppend(&row_, R"(,"cached_tokens":)", *cached);
    if (const auto ttft = log.ttft[id]) AddMillis(R"(,"ttft_ms":)", *ttft);
    if (const auto latency = log.latency[id]) AddMillis(R"(,"latency_ms":)", *latency);
  }

  void AddWaits(RequestId id) {
    absl::StrAppend(&row_, R"(,"request_id":)", id);
    const auto waits = std::ranges::equal_range(waits_, id, {}, &Dependency::request);
    if (waits.empty()) return;
    row_ += R"(,"wait_for":[)";
    for (const Dependency& wait : waits) absl::StrAppend(&row_, wait.after, ",");
    row_.back() = ']';
    AddMillis(R"(,"delay":)", std::ranges::max(waits, {}, &Dependency::delay).delay);
  }

  const Trace& trace_;
  bool with_spans_;
  std::string marks_;
  bool versioned_ = false;
  std::vector<Dependency> waits_;
  std::vector<std::vector<std::int64_t>> block_ids_;  // by chain, from its first block
  std::int64_t next_id_ = 0;
  std::vector<Step> path_;  // of the current request, from the root
  std::string row_;
};

}  // namespace

void WriteTrace(const Trace& trace, const std::function<void(std::string_view)>& write) {
  RowWriter writer(trace);
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) write(writer.Row(id));
}

}  // namespace kvsim
