#include "engine/planner/sglang/prefill_budget.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

namespace kvsim::internal {
namespace {

// A request whose length is known.
struct KnownRequest {
  TokenCount to_generate;
  TokenCount freed;  // at its end
  RadixNode* prefix;
};

// The most new slots that the requests hold at once, as they end from the shortest on. A prefix is
// freed by the last that has it [DecodeProjection.peak_tokens].
TokenCount PeakOfDecoding(std::vector<KnownRequest>& requests, RadixTree& tree) {
  const auto order = [](const KnownRequest& request) {
    return request.to_generate > 0 ? request.to_generate.value() : kNever;
  };
  std::ranges::sort(requests, {}, order);
  const std::int64_t seen = tree.NewMark();
  for (KnownRequest& request : std::views::reverse(requests)) {
    RadixNode* node = request.prefix;
    while (node != nullptr && std::exchange(node->mark, seen) != seen) node = node->parent;
    if (node != nullptr) request.freed -= node->end;
  }
  std::erase_if(requests, [](const KnownRequest& request) { return request.to_generate <= 0; });
  TokenCount peak;
  TokenCount freed;
  auto decoding = std::ssize(requests);
  for (const KnownRequest& request : requests) {
    peak = std::max(peak, (request.to_generate + 1) * decoding-- - freed);
    freed += request.freed;
  }
  return peak;
}

}  // namespace

PrefillBudget::PrefillBudget(RadixCache& cache, const RunningBatch& batch, double ratio,
                             bool ignores_eos, TokenCount decodes)
    : cache_(cache),
      batch_(batch),
      ratio_(ignores_eos ? 1 : ratio),
      ignores_eos_(ignores_eos),
      promised_now_(decodes) {
  for (const SglangRequest* running : batch.requests()) promised_ += ExpectedOutput(*running);
  promised_ += static_cast<double>(decodes);
}

std::optional<PoolKind> PrefillBudget::Exhausted() const {
  if (remaining() <= 0 || Available(kFullPool) <= promised_now_) return kFullPool;
  if (cache_.tree().Uses(kWindowPool) && remaining_window() <= 0) return kWindowPool;
  return std::nullopt;
}

// A chunk needs window slots for all its tokens, and a request then one window
// [estimate_swa_kv_tokens].
TokenCount PrefillBudget::WindowSlots(TokenCount uncached, TokenCount output,
                                      std::optional<TokenCount> chunk_limit) const {
  const TokenCount window = cache_.tree().window();
  const TokenCount chunk = std::min(uncached, chunk_limit.value_or(kNever));
  return std::max<TokenCount>(chunk - window, 0) + std::min(uncached + output, window) +
         cache_.page_size();
}

std::optional<PoolKind> PrefillBudget::Check(const Need& need, std::span<const Chunk> admitted,
                                             std::optional<TokenCount>& chunk_limit) const {
  const SglangRequest& request = need.request;
  const TokenCount output = request.CountedOutputAfter(request.generated());
  const TokenCount total =
      request.num_tokens - need.match.gpu_tokens() + output + cache_.page_size();
  const bool fits =
      ignores_eos_ ? FitsAtPeak(need, admitted) : static_cast<double>(total) < remaining();
  if (!fits) return kFullPool;
  if (!cache_.tree().Uses(kWindowPool)) return std::nullopt;

  const TokenCount loaded = Paged(need.host_window_tokens);
  const TokenCount slots = WindowSlots(Paged(need.uncached), output, chunk_limit) + loaded;
  if (slots < remaining_window()) return std::nullopt;
  if (!chunk_limit || slots < cache_.slots(kWindowPool).capacity) return kWindowPool;
  const TokenCount room = remaining_window() - WindowSlots(0, output, std::nullopt) - loaded;
  if (room < cache_.page_size()) return kWindowPool;
  chunk_limit = std::min(*chunk_limit, WholePages(room, cache_.page_size()));
  return std::nullopt;
}

// Where every output runs to its cap, the requests are played to their ends [_decode_projection].
bool PrefillBudget::FitsAtPeak(const Need& need, std::span<const Chunk> admitted) const {
  std::vector<KnownRequest> requests;
  requests.reserve(batch_.requests().size() + admitted.size() + 1);
  TokenCount all_at_once;
  const auto add = [&](const SglangRequest& request, RadixNode* prefix) {
    const TokenCount generated = batch_.Generated(request);
    const TokenCount left = request.max_new_tokens - generated;
    requests.push_back({left, request.prompt + generated, prefix});
    if (left > 0) all_at_once += left + 1;
  };
  TokenCount room = Available(kFullPool) - promised_now_ - cache_.page_size() -
                    Paged(need.request.num_tokens - need.match.gpu_tokens());
  for (const SglangRequest* running : batch_.requests()) add(*running, running->holding.lock.node);
  for (const Chunk& chunk : admitted) {
    add(*chunk.request, chunk.request->holding.lock.node);
    room -= Paged(chunk.rest());
  }
  add(need.request, need.match.gpu_node);
  return all_at_once < room || (room > 0 && PeakOfDecoding(requests, cache_.tree()) < room);
}

TokenCount PrefillBudget::RoomForChunk() const {
  const TokenCount room = static_cast<Tokens>(remaining());
  if (!cache_.tree().Uses(kWindowPool)) return room;
  return std::min(room, remaining_window() - cache_.page_size());
}

void PrefillBudget::Reserve(const Chunk& chunk, std::optional<TokenCount> chunk_limit,
                            bool commits_rest) {
  const TokenCount slots = Paged(chunk.end - chunk.begin);
  const TokenCount output = chunk.request->counted_output();
  const TokenCount output_now = chunk.rest() == 0 ? output : TokenCount();
  promised_now_ += slots + cache_.page_size();
  promised_ += static_cast<double>(slots + cache_.page_size() + output_now);
  promised_window_ += WindowSlots(slots, output_now, chunk_limit);
  if (!commits_rest || chunk.rest() == 0) return;
  promised_ += static_cast<double>(Paged(chunk.rest()) + output);
  promised_window_ += WindowSlots(Paged(chunk.rest()), output, chunk_limit);
}

}  // namespace kvsim::internal
