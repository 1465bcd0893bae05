#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/count.h"
#include "cache/hashed_blocks.h"
#include "cache/kind_rules.h"
#include "cache/path.h"

namespace kvsim::internal {

// The shape of a request's block tables for one kind. All groups of a kind have the same.
struct TableShape {
  // The positions below it are holes, but for `resume`; or as many after those that are pinned.
  Position first = 0;
  Position length = 0;
  Position cursor = 0;  // caching has passed the positions below it
  // Held for drafts: an attention table's positions past the last computed token, or a state
  // table's spare blocks, which `length` leaves out.
  BlockCount for_drafts = 0;
  bool is_rolling = false;  // then `first` and `length` lag, both by as much: see RollingWindows

  // Of a state kind, whose table is sparse.
  std::vector<Position> states;   // the positions held, in order
  Position resume = kNoPosition;  // kept when it is left behind, for the next turn to resume from
  Position source = kNoPosition;  // where its hit ended
  Position tip = kNoPosition;     // the furthest that it has cached since
};

// One who copies a request's prompt out of the cache. The prompt's blocks are then cached as soon
// as they can be, even those that nobody else can hit.
class PromptObserver {
 public:
  virtual ~PromptObserver() = default;
  virtual void OnStateCached(int group, Position position) = 0;
};

struct LoggedWindow;

// What a request's windows do at each of its counted takes: see SteadyTables.
enum class Growth : std::uint8_t { kNone, kRolls, kFills };

// All that one request holds in a KvCache. It must not move while it holds blocks.
struct BlockTables {
  // Sets `room` and `next_drop`, by the tables that do not roll.
  void SetThresholds(std::span<const KindRules> kinds) {
    room = next_drop = kNever;
    for (const TableShape* next = shapes.data(); const KindRules& kind : kinds) {
      const TableShape& shape = *next++;
      if (shape.is_rolling) continue;
      room = std::min(room, kind.Room(shape.length));
      next_drop = std::min(next_drop, kind.DroppedAt(shape.first) + kind.Pinned(prompt));
      if (kind.keeps_resume_state())
        next_drop = std::min<TokenCount>(next_drop, RoundUp(computed, kind.alignment()));
    }
  }

  Path path;
  std::vector<TableShape> shapes;    // by kind
  std::vector<HashedBlocks> hashed;  // by group
  BlockCount reserved = 0;           // taken ahead; its tables grow from these first
  BlockCount rings = 0;              // see Paging::rings

  PromptObserver* observer = nullptr;

  TokenCount prompt = 0;
  TokenCount known = 0;     // when it started
  TokenCount junction = 0;  // one that the host tier finds may lie off the alignment
  Boundaries boundaries{};
  std::int64_t admission = 0;  // counts admissions to its cache
  std::int64_t started = 0;    // the count when it first took blocks; earlier if it had to load
  // The blocks below both have hashes, or get them when they are let go.
  TokenCount cacheable = 0;
  TokenCount hashable = 0;  // the last token that a block may end at, by the tokens that are known

  // Its computed tokens as of the cache's round `computed_in`. It gains one in each later round.
  TokenCount computed = 0;
  std::int64_t computed_in = 0;
  ByteCount unstored = 0;  // its part of UsageCounters::unstored
  bool is_parked = false;
  int shared_windows = 0;  // the readers that SharedWindows keeps for it

  Growth growth = Growth::kNone;  // unless its takes are counted, and then `shapes` lags
  // While a DropLog drops its hashed blocks, `hashed` lags.
  LoggedWindow* logged = nullptr;

  // Until one of these is reached, the request need not call the cache at all.
  TokenCount room = 0;       // the computed tokens that its tables are long enough for
  TokenCount next_drop = 0;  // the settled tokens at which it next drops a block
  TokenCount next_shared =
      0;  // the cacheable tokens at which it next caches a block that others see
};

}  // namespace kvsim::internal
