#include "cache/kind_rules.h"

#include <algorithm>

namespace kvsim::internal {

KindRules::KindRules(const GroupKind& kind, int first_group, const CacheConfig& config,
                     const HoldingLimits& limits, const EngineRules& rules)
    : GroupKind(kind),
      first_group_(first_group),
      alignment_(config.paging.alignment),
      lookahead_(is_state() ? 0 : config.speculation.lookahead),
      max_model_len_(limits.max_model_len),
      keeps_resume_state_(rules.keeps_resume_state && is_state() && config.prefix_caching &&
                          config.retention_interval == 0),
      detaches_checkpoint_(rules.detaches_state_checkpoint),
      drops_(is_state() ? config.prefix_caching
                        : retention != Retention::kFull || output_window > 0),
      reach_(is_state()          ? 2
             : output_window > 0 ? output_window + 1
                                 : window + extra_retained_tokens),
      hit_blocks_(hits_by_tail() ? CeilDiv(reach_ - extra_retained_tokens - 1, block_size) : 0) {
  if (group_payloads.empty()) {
    for (int i = 0; i < groups; ++i) group_payloads.push_back((payload + groups - 1 - i) / groups);
  }
  if (window > 0) cap_ = MostBlocksHeld(kind, limits.max_model_len, limits);
  if (!hits_by_tail()) return;
  const TokenCount dense_period = is_state() ? block_size : config.paging.alignment;
  period_ = config.retention_interval.value_or(dense_period) / block_size;
  retains_all_ = period_ > 0 && period_ <= hit_blocks_;
  retains_boundaries_ = config.retention_interval.has_value();
}

std::vector<KindRules> KindRules::OfAll(const CacheConfig& config, const HoldingLimits& limits,
                                        const EngineRules& rules) {
  std::vector<KindRules> all;
  all.reserve(config.paging.kinds.size());
  for (const GroupKind& kind : config.paging.kinds) {
    all.emplace_back(kind, all.empty() ? 0 : all.back().end_group(), config, limits, rules);
  }
  return all;
}

Range KindRules::Attached(TokenCount tokens) const {
  const Position end = tokens / block_size;
  if (hits_by_tail()) return {std::max<Position>(end - hit_blocks_, 0), end};
  return {retention == Retention::kChunked ? Dropped(tokens) : 0, end};
}

Range KindRules::NextRetained(Range range, const Boundaries& boundaries) const {
  if (retains_all_) return range;
  Range first = {range.end, range.end};
  const auto consider = [&](Position end) {
    const Range tail = Range{end - hit_blocks_, end}.Within(range);
    if (!tail.empty() && tail.begin < first.begin) first = tail;
  };
  if (period_ > 0) consider(RoundUp(range.begin + 1, period_));
  for (const TokenCount boundary : boundaries) {
    if (retains_boundaries_ && boundary > range.begin * block_size) consider(boundary / block_size);
  }
  return first;
}

// Mirrors is_mamba_prefill_checkpoint_valid.
bool KindRules::CanSaveAt(TokenCount tokens, const Chunk& chunk) const {
  return checkpoint_alignment > 0 && chunk.from % block_size == 0 &&
         chunk.from + block_size <= tokens && tokens < chunk.to &&
         (tokens - chunk.from) % checkpoint_alignment == 0;
}

// A checkpoint in the table is the last state of a prefill that can be hit, and a detached one that
// of the prompt. Where states are retained at intervals, it is the last of each chunk instead.
// Mirrors MambaManager._needs_internal_checkpoint and _select_prefill_checkpoint.
Position KindRules::FindCheckpoint(const Chunk& chunk) const {
  // A prompt's last token is no prefill, even when it is padded with drafts. [_is_prefill_chunk]
  if (chunk.from + 1 == chunk.prompt && chunk.prompt == chunk.prefill_end()) return kNoPosition;
  TokenCount tokens = RoundDown(chunk.prompt - 1, alignment_);
  if (!detaches_checkpoint_) {
    tokens =
        chunk.to >= chunk.prefill_end() || period_ > 0 ? RoundDown(chunk.to - 1, alignment_) : 0;
  } else if (const TokenCount last = RoundDown(chunk.to - 1, block_size);
             !retains_boundaries_ && CanSaveAt(last, chunk)) {
    tokens = last;
  }
  return CanSaveAt(tokens, chunk) ? tokens / block_size - 1 : kNoPosition;
}

// Mirrors use_internal_checkpoint in Scheduler._mamba_block_aligned_split.
bool KindRules::SavesStateWithin(const Chunk& chunk) const {
  TokenCount tokens = RoundDown(chunk.prefill_end() - 1, alignment_);
  if (detaches_checkpoint_) {
    tokens = RoundDown(chunk.prompt - 1, alignment_);
    if (tokens <= chunk.from) tokens = RoundDown(chunk.known - 1, block_size);
  }
  return chunk.to >= chunk.prefill_end() && CanSaveAt(tokens, chunk);
}

}  // namespace kvsim::internal
