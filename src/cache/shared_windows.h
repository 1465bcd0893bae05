#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/count.h"
#include "base/object_pool.h"
#include "cache/block_tables.h"
#include "cache/kind_rules.h"
#include "cache/matched_blocks.h"

namespace kvsim::internal {

// Finds the bytes that the windows of several running requests cover in the same blocks.
//
// A held block's *owner* is the admission that took it while nobody else could read it. An
// admission has one block at each position of a group, so the blocks of one owner lie on a line,
// and what each holder reads of them is an interval of it. Only the lines that a second request
// reads are ever visited, and only until its window has moved past them.
class SharedWindows {
 public:
  // While every running request decodes one token a round, the bytes are linear for a time.
  struct Overlap {
    ByteCount bytes = 0;  // each counted once for every reader beyond the first
    ByteCount per_round = 0;
    std::int64_t rounds = kNever;
  };

  // A request's computed tokens may fall by up to `setback`, when drafts are rejected.
  SharedWindows(std::span<const KindRules> kinds, const Paging& paging, TokenCount setback);

  bool HasWindow(int group) const { return has_window_[group] != 0; }
  // Of a group's bytes for one token, those of layers that read all tokens.
  ByteCount FullBytes(int group) const { return full_bytes_[group]; }

  void OnStart(BlockTables& tables);
  // Whether a request that has `computed` tokens may still read a kind's `range` through a window.
  bool AnyReads(std::size_t kind, Range range, TokenCount computed) const;
  // If so, to be called before the request attaches to what `matched` found in `range`.
  void OnAttach(BlockTables& tables, int group, const MatchedBlocks& matched, Range range);
  void OnRelease(BlockTables& tables);
  // A parked request reads nothing.
  void OnUnpark(BlockTables& tables);
  // The request has been parked, or has computed more.
  void OnChange(const BlockTables& tables) { is_stale_ = is_stale_ || tables.shared_windows > 0; }

  void SetComputed(BlockTables& tables, TokenCount computed) {
    OnChange(tables);
    tables.computed = computed;
    tables.computed_in = round_;
  }
  void Advance(std::int64_t rounds) {
    round_ += rounds;
    if (shared_.empty()) return;
    is_stale_ = is_stale_ || rounds >= overlap_.rounds;
    overlap_.bytes += rounds * overlap_.per_round;
    overlap_.rounds -= rounds;
  }

  // The bytes in its windows whose blocks it has dropped.
  ByteCount Unstored(const BlockTables& tables) const;
  const Overlap& overlap() {
    if (is_stale_) Measure();
    return overlap_;
  }

 private:
  // The layers of one kind that read through one window.
  struct Window {
    Payload layers;
    std::size_t kind;
    TokenCount block_size;
    int first_group;
    std::vector<ByteCount>
        below;  // by group from the first, and one more: a token's bytes under it

    int end_group() const { return first_group + static_cast<int>(below.size()) - 1; }
  };
  // One request's hold on the tokens [begin, end) of a line, in the groups [first_group,
  // end_group).
  struct Reader {
    BlockTables* tables;
    const Window* window;
    int first_group;
    int end_group;
    TokenCount begin;
    TokenCount end;  // kNever for the owner

    // As of the latest measurement.
    TokenCount from = 0;  // the first token that it reads
    bool slides = false;
  };
  struct Line {
    std::int64_t id = 0;
    BlockTables* owner = nullptr;  // null once it is released
    std::vector<Reader> readers;
    std::int64_t parked = 0;  // further readers, which are in parked_
  };
  using ParkedReaders = std::vector<std::pair<Line*, Reader>>;

  void AddWindow(std::span<const KindRules> kinds, std::size_t kind, const Payload& layers);
  void AddReaders(Line& line, BlockTables& tables, int group, Range range);
  void AddReader(Line& line, const Reader& reader);
  ParkedReaders TakeParked(const BlockTables& tables);
  void Measure();
  bool Locate(Reader& reader);
  void MeasureLine(const Line& line, const Window& window);
  void MeasureGroup(const Line& line, const Window& window, int group, ByteCount per_token);
  bool CloseIfUnshared(Line& line);

  std::vector<Window> windows_;
  std::vector<std::uint8_t> has_window_;  // by group
  std::vector<ByteCount> full_bytes_;     // by group
  TokenCount setback_;
  std::int64_t round_ = 0;

  ObjectPool<Line> spare_lines_;
  absl::flat_hash_map<std::int64_t, Line*> lines_;  // by owner, while anyone may read them
  std::vector<Line*> shared_;                       // those that have readers
  // Thousands may wait for a transfer, so they are kept out of the measurements.
  absl::flat_hash_map<const BlockTables*, ParkedReaders> parked_;
  Overlap overlap_;
  bool is_stale_ = false;
};

}  // namespace kvsim::internal
