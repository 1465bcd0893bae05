#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "base/count.h"
#include "base/object_pool.h"
#include "cache/block_tables.h"
#include "cache/kind_rules.h"
#include "cache/pool.h"

namespace kvsim::internal {

// The hashed blocks of one request's sliding tables, from when it begins to drop them until the
// last is evicted. The positions are in rising order: evicted below `lowest`, cached below
// `dropped`, and held below `end`.
struct LoggedWindow {
  BlockTables* tables = nullptr;  // null once it drops no more
  std::int64_t admission = 0;
  std::int64_t first_round = 0;  // in which it drops
  Position begin = 0;            // no extent of it lies below
  Position lowest = 0;
  Position dropped = 0;
  Position end = 0;
  int evicted_groups = 0;   // at `lowest`
  bool is_shared = true;    // then it logs nothing yet, and lets go of each block in its turn
  bool is_whole = true;     // no hit has taken any of its cached blocks
  bool is_lagging = false;  // its extents may be out of date
  QueueLink cached;         // the extents that it has let go of
  std::vector<ChainId> chains;
};

// A request that decodes past its cached prompt drops a hashed block from each sliding table and
// takes another, once for each block of output. Those of all requests interleave in the eviction
// queue, so no two could share an extent. Here such a drop is one entry of a log, which eviction
// only counts off. The extents catch up when somebody looks at their chains.
//
// That serves only blocks with one holder, so a window lets go of those that it shares in the
// ordinary way. The pool must be one that counts_unwanted().
class DropLog final : public LoggedBlocks {
 public:
  DropLog(Pool& pool, const KindRules& kind);

  const KindRules& kind() const { return kind_; }

  // Whether the request's tables have hashes from `first` on without a gap.
  bool CanLog(const BlockTables& tables, Position first) const {
    return pool_.counts_unwanted() && tables.hashed[kind_.first_group()].AreAllFrom(first);
  }
  // Drops its blocks until End or until none is left, the first in the round that is `ahead` of the
  // coming one. REQUIRES: CanLog(tables, first), and it gains one token in each round.
  void Begin(BlockTables& tables, std::int64_t ahead) { TryLogging(Open(tables, round_ + ahead)); }
  // Does nothing to a request whose drops are not logged.
  void End(const BlockTables& tables) {
    if (tables.logged != nullptr) Stop(*tables.logged);
  }
  // Whether any request has drops to come.
  bool is_dropping() const { return dropping_ > 0; }

  // To be called before a request attaches to `range`, which others may hold.
  void Share(const Path& path, Range range);
  // The requests that may drop shared blocks in the coming round, and so free none for their takes.
  std::int64_t shared_due() const { return sharing_ > 0 ? PhaseOf(round_).sharing : 0; }
  // The rounds before the next in which any may.
  std::int64_t QuietRounds() const;

  // Does the coming round's drops and takes, for the requests that were admitted before
  // `admission`.
  void DropBefore(std::int64_t admission) {
    if (is_dropping()) DropSome(admission);
  }
  // The same for all, in each of the next `rounds`, which are quiet. Returns the blocks of the
  // first, of the first two, and so on, valid until the next call.
  std::span<const std::int64_t> DropAhead(std::size_t rounds);
  void Advance(std::int64_t rounds) {
    round_ += rounds;
    served_ = 0;
  }

 private:
  using Windows = std::vector<LoggedWindow*>;
  // Those that drop in the same rounds.
  struct Phase {
    Windows windows;  // in order of admission
    std::int64_t sharing = 0;
  };

  BlockCount Evict(std::int32_t& entries, BlockCount count) override;
  bool Lags(const Path& path) const override;
  void CatchUp(const Path& path) override;
  void CatchUpAll() override;

  Phase& PhaseOf(std::int64_t round) { return phases_[round % kind_.block_size]; }
  const Phase& PhaseOf(std::int64_t round) const { return phases_[round % kind_.block_size]; }
  std::span<HashedBlocks> GroupsOf(const LoggedWindow& window) const {
    return std::span(window.tables->hashed).subspan(kind_.first_group(), kind_.groups);
  }
  LoggedWindow& Open(BlockTables& tables, std::int64_t first_round);
  void CountSharing(const LoggedWindow& window, int sign);
  void TryLogging(LoggedWindow& window);
  void DropShared(LoggedWindow& window);
  void DropSome(std::int64_t admission);
  BlockCount Drop(std::span<LoggedWindow* const> windows, std::int64_t round);
  void Stop(LoggedWindow& window);
  void BeginEvicting(LoggedWindow& window);
  static bool HasLowest(const LoggedWindow& window, int group);
  void CatchUp(LoggedWindow& window);
  void SetLagging(LoggedWindow& window, bool is_lagging);
  template <typename Visit>
  void ForEachLagging(const Path& path, Visit visit) const;

  Pool& pool_;
  const KindRules& kind_;
  ObjectPool<LoggedWindow> windows_;
  std::vector<Phase> phases_;  // by round, over one block
  std::int64_t dropping_ = 0;
  std::int64_t sharing_ = 0;
  std::int64_t round_ = 0;
  std::int64_t served_ = 0;  // the admissions below it have had their drop in the coming round
  std::deque<LoggedWindow*> log_;
  absl::flat_hash_map<ChainId, absl::InlinedVector<LoggedWindow*, 2>> lagging_;
  Windows picked_;
  std::vector<std::int64_t> totals_;
};

}  // namespace kvsim::internal
