#include "trace/assemble/pending_trace.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/trace_shape.h"
#include "trace/arrivals.h"
#include "trace/assemble/logged_hits.h"
#include "trace/assemble/text_sharing.h"
#include "trace/assemble/turns.h"
#include "trace/chains.h"

namespace kvsim::internal {
namespace {

// Each layer that a call passes through may give it a span with the same counts, and a span around
// several calls may give their sum. Returns which requests are such copies, or nothing if none is.
std::vector<bool> RepeatedSpans(const Trace& trace, const std::vector<PendingTrace::Span>& spans) {
  struct Inner {
    Tokens prompt = 0;
    Tokens output = 0;
    RequestId last = 0;
  };
  absl::flat_hash_map<std::uint64_t, Inner> by_parent;
  for (const auto& [request, id, parent] : spans) {
    if (!parent || parent == id) continue;
    Inner& inner = by_parent[*parent];
    inner = {inner.prompt + trace.requests[request].prompt,
             inner.output + trace.requests[request].output, request};
  }
  std::vector<bool> repeats;
  for (const auto& [request, id, parent] : spans) {
    const auto inner = by_parent.find(id);
    if (inner == by_parent.end()) continue;
    const auto [prompt, output, last] = inner->second;
    if (prompt != trace.requests[request].prompt || output != trace.requests[request].output)
      continue;
    // Of two spans for one call, the inner stays unless only the outer has the text.
    const bool outer_is_better = trace.requests[last].prompt == prompt &&
                                 trace.requests[last].chain == kNoChain &&
                                 trace.requests[request].chain != kNoChain;
    repeats.resize(trace.requests.size());
    repeats[outer_is_better ? last : request] = true;
  }
  return repeats;
}

class Finisher {
 public:
  Finisher(PendingTrace& pending, const BuildOptions& options, const TextOptions& text)
      : pending_(pending), trace_(pending.trace), options_(options), text_(text) {}

  Trace Finish() {
    if (trace_.requests.empty()) Fail("the trace has no requests");
    PrepareText();
    SetChains();
    SetArrivals();
    has_text_ = !pending_.texts.rows().empty() && ShareByText(pending_, options_, text_);
    pending_.texts = {};
    if (!options_.reuse_outputs) {
      for (Request& request : trace_.requests) {
        request.chain_tokens = std::min(request.chain_tokens, request.prompt);
      }
    }
    repeats_ = RepeatedSpans(trace_, pending_.spans);
    LinkSessions();
    if (!bad_.empty() || !repeats_.empty() || !pending_.samples.empty()) SetRequestCounts();
    SimplifyChains(trace_);
    if (!pending_.parents.empty()) RenumberSessions(trace_);
    return std::move(trace_);
  }

 private:
  std::string Place(RequestId id) const {
    const auto file =
        std::ranges::upper_bound(pending_.file_starts, id) - pending_.file_starts.begin();
    const auto jump =
        std::ranges::upper_bound(pending_.line_jumps, id, {}, &PendingTrace::LineJump::request);
    const std::int64_t line = id + std::prev(jump)->offset;
    if (file == 0) return absl::StrFormat("row %d", line);
    return absl::StrFormat("%s:%d", trace_.files[file - 1], line);
  }

  // Fails, or marks the row to be dropped.
  void Reject(RequestId id, const std::string& cause) {
    if (!options_.skip_bad_rows) Fail("%s: %s", Place(id), cause);
    if (bad_.empty()) {
      first_fault_ = absl::StrFormat("%s: %s", Place(id), cause);
      bad_.resize(trace_.requests.size());
    }
    bad_[id] = true;
    ShareNothing(trace_.requests[id]);
  }

  void PrepareText() {
    const std::vector<TextRow>& rows = pending_.texts.rows();
    pending_.texts.JoinResponses();
    if (text_.tokenizer && rows.empty()) {
      trace_.warnings.emplace_back("--tokenizer is not used: the trace has no text to tokenise");
    } else if (text_.tokenizer) {
      TokenizeText(pending_, text_.tokenizer, [this](RequestId id) { return Place(id); });
    } else if (!rows.empty() && std::ranges::none_of(rows, &TextRow::has_prompt_count)) {
      Fail(
          "%s: this row has text but no key gives its length in tokens; give --tokenizer, or name "
          "one with --columns prompt=NAME",
          Place(rows.front().request));
    }
  }

  Tokens InferBlockSize() {
    const BlockSizeRange range = LikelyBlockSizes(pending_.id_counts);
    const std::optional<Tokens> size = ChooseBlockSize(range, options_.usual_block_size);
    if (!size) {
      Fail(
          "%s: the id counts fit hash blocks of %d to %d tokens; say which with --trace-block-size",
          Place(pending_.id_counts.front().request), range.low, range.high);
    }
    trace_.assumptions.push_back(
        absl::StrFormat("a hash id stands for %d tokens (%s)", *size,
                        range.low == range.high ? "from the id counts"
                                                : "fits the id counts; see --trace-block-size"));
    return *size;
  }

  // Ids may cover only the start of a prompt if the block size is stated. If it is not, a short
  // list is as likely to mean a wrong size.
  void CoverPrompt(const IdCount& count, Tokens size) {
    const Tokens covered = count.ids * size;
    const bool too_many = covered - size >= count.prompt;
    if (too_many || (!options_.block_size && covered + size <= count.prompt)) {
      Reject(count.request,
             absl::StrFormat("%d hash ids for %d tokens; expected %d at --trace-block-size %d%s",
                             count.ids, count.prompt, CeilDiv(count.prompt, size), size,
                             too_many ? "" : " (give that flag if ids may cover only a part)"));
      return;
    }
    trace_.requests[count.request].chain_tokens =
        static_cast<std::int32_t>(std::min<Tokens>(covered, count.prompt));
  }

  void SetChains() {
    if (!pending_.id_counts.empty()) {
      const Tokens size = options_.block_size ? *options_.block_size : InferBlockSize();
      for (const IdCount& count : pending_.id_counts) CoverPrompt(count, size);
      trace_.block_size = size;
    } else if (pending_.has_token_ids || trace_.sharing_source == SharingSource::kText) {
      trace_.block_size = 1;
    } else if (pending_.has_unused_hash_ids) {
      trace_.block_size = options_.block_size;
    }
    trace_.chains = std::exchange(pending_.tree, {}).Finish(trace_.block_size.value_or(1));
    trace_.knows_sharing = !trace_.chains.empty();
  }

  void SetArrivals() {
    const std::vector<double> times = std::move(pending_.times);
    double first = std::numeric_limits<double>::infinity();
    for (const double time : times) first = time < first ? time : first;
    trace_.has_times = std::isfinite(first);
    if (!trace_.has_times) return;
    if (options_.time_origin && std::abs(first) * static_cast<double>(options_.time_unit) < 4e18) {
      // A double has too few digits for the nanoseconds since 1970.
      const double whole = std::floor(first);
      trace_.log.date = *options_.time_origin + static_cast<Nanos>(whole) * options_.time_unit +
                        std::llrint((first - whole) * static_cast<double>(options_.time_unit));
    }
    for (RequestId id = 0; id < std::ssize(times); ++id) {
      const double arrival = (times[id] - first) * static_cast<double>(options_.time_unit);
      if (arrival <= static_cast<double>(kMaxTime)) {
        trace_.requests[id].arrival = static_cast<Nanos>(std::rint(arrival));
      } else if (!std::isnan(arrival)) {
        Fail("%s: its time is over 73 years after the earliest; check both, and --time-unit",
             Place(id));
      } else if (!std::ranges::binary_search(pending_.prerequisites, id, {},
                                             &PendingTrace::Reference::request)) {
        Reject(id, "this row has no time, but others have");
      }
    }
  }

  void LinkSessions() {
    absl::flat_hash_map<std::uint64_t, RequestId> by_id;
    if (!pending_.parents.empty() || !pending_.prerequisites.empty()) {
      for (const auto& named : pending_.ids) by_id[named.id] = named.request;
    }
    if (!pending_.sessions.empty() || !pending_.parents.empty() ||
        !trace_.log.cached_tokens.empty()) {
      std::vector<RequestId> parents(pending_.parents.empty() ? 0 : trace_.requests.size(),
                                     kNoRequest);
      for (const auto& child : pending_.parents) {
        if (by_id.contains(child.id)) parents[child.request] = by_id[child.id];
      }
      const Turns turns = FindTurns(trace_, parents);
      if (options_.link_turns) ShareBetween(turns);
      for (const auto& [id, delay] : pending_.waiting_turns) {
        if (turns.previous[id] == kNoRequest) continue;
        trace_.dependencies.push_back({id, turns.previous[id], delay});
      }
    }
    if (!pending_.prerequisites.empty()) AddPrerequisites(by_id);
    if (!trace_.dependencies.empty()) {
      trace_.assumptions.emplace_back("a later turn is sent only after the one before has ended");
    }
    trace_.tick = CoarseTick(trace_);
  }

  // Evidence comes before inference: ids or text, then the log's cached tokens, then sessions.
  void ShareBetween(Turns turns) {
    std::erase_if(turns.order, [this](RequestId id) { return !repeats_.empty() && repeats_[id]; });
    for (const RequestId id : turns.order) {
      RequestId& last = turns.previous[id];
      if (last != kNoRequest && trace_.log.salts[last] != trace_.log.salts[id]) last = kNoRequest;
    }
    if (trace_.block_size && !has_text_ && options_.reuse_outputs) {
      if (const std::int64_t count = LinkOutputs(trace_, turns, *trace_.block_size); count > 0) {
        trace_.assumptions.push_back(absl::StrFormat(
            "%d turns are inferred to repeat the output of the one before (see --no-reuse-outputs)",
            count));
      }
    }
    if (!trace_.log.cached_tokens.empty() &&
        ShareLoggedHits(trace_, turns, options_.reuse_outputs)) {
      NoteSharing(SharingSource::kCachedTokens,
                  "a prompt that no ids or text cover shares what the log's cached_tokens show, "
                  "and no more; a better cache might have hit more");
    } else if (!trace_.block_size) {
      const std::int64_t count = InferContinuations(trace_, turns, options_.reuse_outputs);
      if (count == 0) return;
      NoteSharing(SharingSource::kSessions,
                  absl::StrFormat("reuse is inferred from sessions: %d turns are long enough to "
                                  "continue the one before",
                                  count));
    }
  }

  void NoteSharing(SharingSource source, std::string assumption) {
    if (!trace_.block_size) trace_.sharing_source = source;
    trace_.knows_sharing = true;
    trace_.assumptions.push_back(std::move(assumption));
  }

  void AddPrerequisites(const absl::flat_hash_map<std::uint64_t, RequestId>& by_id) {
    std::int64_t missing = 0;
    for (const auto& [request, id, delay] : pending_.prerequisites) {
      if (const auto found = by_id.find(id); found != by_id.end()) {
        trace_.dependencies.push_back({request, found->second, delay});
      } else if (missing++ == 0) {
        trace_.warnings.push_back(absl::StrFormat(
            "%s: wait_for names a request that the trace lacks; all such waits are ignored",
            Place(request)));
      }
    }
    std::ranges::stable_sort(trace_.dependencies, {}, &Dependency::request);
    std::vector<bool> sent(trace_.requests.size());
    for (const RequestId id : DependencyOrder(trace_)) sent[id] = true;
    if (const auto stuck = std::ranges::find(sent, false); stuck != sent.end()) {
      Fail("%s: this request is never sent, because wait_for goes round in a circle",
           Place(static_cast<RequestId>(stuck - sent.begin())));
    }
  }

  // Drops the bad rows, and repeats those with several samples.
  void SetRequestCounts() {
    std::vector<std::int64_t> copies(trace_.requests.size(), 1);
    for (const auto& [id, samples] : pending_.samples) {
      copies[id] = samples;
      ExtendPath(trace_, trace_.requests[id], trace_.requests[id].prompt);
    }
    if (!pending_.samples.empty()) {
      trace_.knows_sharing = true;
      trace_.assumptions.push_back(
          absl::StrFormat("n samples in %s: each is n requests with one prompt",
                          FormatCount(std::ssize(pending_.samples), "row")));
    }
    if (const std::int64_t dropped = std::count(bad_.begin(), bad_.end(), true); dropped > 0) {
      trace_.skipped += dropped;
      trace_.warnings.push_back(BadRowsWarning(dropped, first_fault_));
    }
    if (!repeats_.empty()) {
      trace_.assumptions.push_back(
          absl::StrFormat("left out %s whose tokens are another's, around it or inside it",
                          FormatCount(std::count(repeats_.begin(), repeats_.end(), true), "span")));
    }
    std::vector<RequestId> chosen;
    for (RequestId id = 0; id < std::ssize(copies); ++id) {
      if (!repeats_.empty() && repeats_[id]) continue;
      if (bad_.empty() || !bad_[id]) chosen.insert(chosen.end(), copies[id], id);
    }
    if (chosen.empty()) Fail("%s (and no other row is good)", first_fault_);
    trace_ = SubTrace(trace_, chosen);
  }

  PendingTrace& pending_;
  Trace& trace_;
  const BuildOptions& options_;
  const TextOptions& text_;
  bool has_text_ = false;      // to go by
  std::vector<bool> repeats_;  // by request, or empty if none is another's copy
  std::vector<bool> bad_;      // by request, or empty if none is
  std::string first_fault_;
};

}  // namespace

Trace FinishTrace(PendingTrace& pending, const BuildOptions& options, const TextOptions& text) {
  return Finisher(pending, options, text).Finish();
}

std::string BadRowsWarning(std::int64_t count, const std::string& first_fault) {
  return absl::StrFormat("skipped %s; the first: %s", FormatCount(count, "bad row"), first_fault);
}

}  // namespace kvsim::internal
