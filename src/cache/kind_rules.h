#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cache/extent.h"
#include "kvsim/engine_config.h"
#include "kvsim/paging.h"

namespace kvsim::internal {

// The token counts at which a later request is likely to branch off: the prompt's end and the
// junction. Each is a multiple of the alignment, or 0.
using Boundaries = std::array<Tokens, 2>;

// What sets full, sliding, chunked and state groups apart. docs/rules.md has the table.
class KindRules : public GroupKind {
 public:
  KindRules(const GroupKind& kind, int first_group, const CacheConfig& config,
            const HoldingLimits& limits);

  static std::vector<KindRules> OfAll(const CacheConfig& config, const HoldingLimits& limits);

  int first_group() const { return first_group_; }
  int end_group() const { return first_group_ + groups; }
  bool is_state() const { return retention == Retention::kState; }
  // Whether a hit needs only its last `hit_blocks` positions.
  bool hits_by_tail() const { return is_state() || retention == Retention::kSliding; }
  Blocks hit_blocks() const { return hit_blocks_; }
  // Whether it gives up blocks while the request runs.
  bool drops() const { return drops_; }

  // The positions that a hit of `tokens` attaches to. Those before them are holes.
  Range Attached(Tokens tokens) const;
  // The same for a hit that a load extends to `loaded` tokens, and whose window moves on with it.
  Range Attached(Tokens tokens, Tokens loaded) const {
    const Range hit = Attached(tokens);
    const Position first = drops_ && loaded > 0 ? Dropped(loaded) : 0;
    return {std::max(hit.begin, first), std::max(hit.end, first)};
  }

  // How many leading positions are dropped once `settled` tokens are computed.
  Position Dropped(Tokens settled) const {
    const Tokens behind =
        retention == Retention::kChunked ? RoundDown(settled, window) : settled - reach_ + 1;
    return std::max<Tokens>(behind, 0) / block_size;
  }
  // The fewest settled tokens at which `position` is dropped.
  Tokens DroppedAt(Position position) const {
    if (!drops_) return kNever;
    const Tokens end = (position + 1) * block_size;
    return retention == Retention::kChunked ? RoundUp(end, window) : end + reach_ - 1;
  }

  // The length to which a table must grow to cover `tokens`. Decoding needs no division.
  Position LengthFor(Position length, Tokens tokens) const {
    const Tokens beyond = tokens - length * block_size;
    if (beyond <= 0) return length;
    return length + (beyond <= block_size ? 1 : CeilDiv(beyond, block_size));
  }
  // The blocks that one group takes to grow its table from one length to another.
  Blocks NewBlocks(Position from, Position to) const {
    const Blocks positions = std::max<Blocks>(to - from, 0);
    return is_state() ? std::min<Blocks>(positions, 1) : positions;
  }
  // The table length that the whole-prompt check counts for `tokens`.
  Position CappedLength(Tokens tokens) const { return std::min(CeilDiv(tokens, block_size), cap_); }

  // The first positions within `range` that get names; empty if none does.
  Range NextNamed(Range range, const Boundaries& boundaries) const;

 private:
  int first_group_;
  bool drops_;
  Tokens reach_;  // a state is read like a window of 2
  Blocks hit_blocks_;
  Blocks cap_ = kNever;
  Blocks period_ = 0;  // names the last hit_blocks_ of every period_ positions; 0 for none
  bool names_all_ = true;
  bool names_boundaries_ = false;
};

}  // namespace kvsim::internal
