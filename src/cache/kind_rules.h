#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/count.h"
#include "cache/extent.h"
#include "kvsim/engine_config.h"
#include "kvsim/paging.h"

namespace kvsim::internal {

// The token counts at which a later request is likely to branch off: where a resend of the prompt
// would hit, the junction, and the prompt's very end. Each is a multiple of the alignment, or 0.
using Boundaries = std::array<TokenCount, 3>;

// The tokens [from, to) that one step computes for a request that was admitted with `known`.
struct Chunk {
  TokenCount from = 0;
  TokenCount to = 0;
  TokenCount prompt = 0;
  TokenCount known = 0;

  TokenCount prefill_end() const { return std::max(prompt, known - 1); }
};

// What sets full, sliding, chunked and state groups apart. docs/rules.md has the table.
class KindRules : public GroupKind {
 public:
  KindRules(const GroupKind& kind, int first_group, const CacheConfig& config,
            const HoldingLimits& limits, const EngineRules& rules);

  static std::vector<KindRules> OfAll(const CacheConfig& config, const HoldingLimits& limits,
                                      const EngineRules& rules = {});

  int first_group() const { return first_group_; }
  int end_group() const { return first_group_ + groups; }
  ByteCount PayloadOf(int group) const { return group_payloads[group - first_group_]; }
  TokenCount alignment() const { return alignment_; }
  bool is_state() const { return retention == Retention::kState; }
  // Whether a hit needs only its last `hit_blocks` positions.
  bool hits_by_tail() const { return is_state() || retention == Retention::kSliding; }
  BlockCount hit_blocks() const { return hit_blocks_; }
  // Whether it gives up blocks while the request runs.
  bool drops() const { return drops_; }
  // Whether it keeps the last aligned state past the prompt, for the next turn to resume from.
  bool keeps_resume_state() const { return keeps_resume_state_; }
  // The position of the block that ends where a hit of at most `tokens` can; -1 if none does.
  Position LastAlignedPosition(TokenCount tokens) const {
    return RoundDown(tokens, alignment_) / block_size - 1;
  }

  // The positions that a hit of `tokens` attaches to. Those before them are holes.
  Range Attached(TokenCount tokens) const;
  // The same for a hit that a load extends to `loaded` tokens, and whose window moves on with it.
  Range Attached(TokenCount tokens, TokenCount loaded) const {
    const Range hit = Attached(tokens);
    const Position first = drops_ && loaded > 0 && output_window == 0 ? Dropped(loaded) : 0;
    return {std::max(hit.begin, first), std::max(hit.end, first)};
  }

  // The tokens at the start that are never dropped. The next two functions count from their end.
  TokenCount Pinned(TokenCount prompt) const {
    return output_window > 0 ? TokenCount(RoundUp(prompt, block_size)) : TokenCount();
  }
  // How many leading positions are dropped once `settled` tokens are computed.
  Position Dropped(TokenCount settled) const {
    const TokenCount behind = retention == Retention::kChunked
                                  ? TokenCount(RoundDown(settled, window))
                                  : settled - reach_ + 1;
    return std::max<TokenCount>(behind, 0) / block_size;
  }
  // The fewest settled tokens at which `position` is dropped.
  TokenCount DroppedAt(Position position) const {
    if (!drops_) return kNever;
    const TokenCount end = (position + 1) * block_size;
    return retention == Retention::kChunked ? TokenCount(RoundUp(end, window)) : end + reach_ - 1;
  }

  // The length to which a table must grow for `tokens` and the lookahead. Decoding needs no
  // division.
  Position LengthFor(Position length, TokenCount tokens) const {
    const TokenCount slots =
        lookahead_ == 0 ? tokens : std::min(tokens + lookahead_, max_model_len_);
    const TokenCount beyond = slots - length * block_size;
    if (beyond <= 0) return length;
    return length + (beyond <= block_size ? 1 : CeilDiv(beyond, block_size));
  }
  // The most tokens for which a table of this length need not grow.
  TokenCount Room(Position length) const {
    const TokenCount slots = length * block_size;
    return slots < max_model_len_ ? slots - lookahead_ : slots;
  }
  // The blocks that one group takes to grow its table from one length to another.
  BlockCount NewBlocks(Position from, Position to) const {
    const BlockCount positions = std::max<BlockCount>(to - from, 0);
    return is_state() ? std::min<BlockCount>(positions, 1) : positions;
  }
  // The table length that the whole-prompt check counts for `tokens`.
  Position CappedLength(TokenCount tokens) const {
    return std::min<Position>(CeilDiv(tokens, block_size), cap_);
  }

  // The first positions within `range` that are cached; empty if none does.
  Range NextRetained(Range range, const Boundaries& boundaries) const;

  // The position of the state that a step saves inside `chunk`, in a block of its own, if any.
  Position CheckpointIn(const Chunk& chunk) const {
    const bool may_have = checkpoint_alignment > 0 && chunk.from < chunk.prefill_end();
    return may_have ? FindCheckpoint(chunk) : kNoPosition;
  }
  BlockCount CheckpointBlocks(const Chunk& chunk) const {
    return CheckpointIn(chunk) == kNoPosition ? 0 : 1;
  }
  // Whether the scheduler counts on such a checkpoint, in place of ending the chunk there.
  bool SavesStateWithin(const Chunk& chunk) const;

 private:
  Position FindCheckpoint(const Chunk& chunk) const;
  bool CanSaveAt(TokenCount tokens, const Chunk& chunk) const;

  int first_group_;
  TokenCount alignment_;
  TokenCount lookahead_;
  TokenCount max_model_len_;
  bool keeps_resume_state_;
  bool detaches_checkpoint_;
  bool drops_;
  TokenCount reach_;  // a state is read like a window of 2
  BlockCount hit_blocks_;
  BlockCount cap_ = kNever;
  BlockCount period_ = 0;  // caches the last hit_blocks_ of every period_ positions; 0 for none
  bool retains_all_ = true;
  bool retains_boundaries_ = false;
};

}  // namespace kvsim::internal
