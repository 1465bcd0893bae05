#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/cover.h"
#include "cache/holding.h"
#include "cache/kind_rules.h"
#include "cache/recycler.h"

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
    Bytes bytes = 0;  // each counted once for every reader beyond the first
    Bytes per_round = 0;
    std::int64_t rounds = kNever;
  };

  // A request's computed tokens may fall by up to `setback`, when drafts are rejected.
  SharedWindows(std::span<const KindRules> kinds, const Paging& paging, Tokens setback);

  bool HasWindow(int group) const { return has_window_[group] != 0; }
  // Of a group's bytes for one token, those of layers that read all tokens.
  Bytes FullBytes(int group) const { return full_bytes_[group]; }

  void OnStart(Holding& holding);
  // To be called before `holding` attaches to what `cover` found in `range`.
  void OnAttach(Holding& holding, int group, const Cover& cover, Range range);
  void OnRelease(Holding& holding);
  // The holding has been parked or let run.
  void OnChange(const Holding& holding) { is_stale_ = is_stale_ || holding.shares_window; }

  void SetComputed(Holding& holding, Tokens computed) {
    OnChange(holding);
    holding.computed = computed;
    holding.computed_in = round_;
  }
  void Advance(std::int64_t rounds);

  // The bytes in its windows whose blocks it has dropped.
  Bytes Unstored(const Holding& holding) const;
  const Overlap& overlap() {
    if (is_stale_) Measure();
    return overlap_;
  }

 private:
  // The layers of one kind that read through one window.
  struct Window {
    Payload layers;
    std::size_t kind;
    Tokens block_size;
    int first_group;
    std::vector<Bytes> below;  // by group from the first, and one more: a token's bytes under it

    int end_group() const { return first_group + static_cast<int>(below.size()) - 1; }
  };
  // One request's hold on the tokens [begin, end) of a line, in the groups [first_group,
  // end_group).
  struct Reader {
    Holding* holding;
    const Window* window;
    int first_group;
    int end_group;
    Tokens begin;
    Tokens end;  // kNever for the owner

    // As of the latest measurement.
    Tokens from = 0;  // the first token that it reads
    bool slides = false;
  };
  struct Line {
    std::int64_t id = 0;
    Holding* owner = nullptr;  // null once it is released
    std::vector<Reader> readers;
  };

  void AddWindow(std::span<const KindRules> kinds, std::size_t kind, const Payload& layers);
  void AddReader(Line& line, const Reader& reader);
  void Measure();
  bool Locate(Reader& reader);
  void MeasureLine(const Line& line, const Window& window);
  void MeasureGroup(const Line& line, const Window& window, int group, Bytes per_token);
  bool CloseIfUnshared(Line& line);

  std::vector<Window> windows_;
  std::vector<std::uint8_t> has_window_;  // by group
  std::vector<Bytes> full_bytes_;         // by group
  Tokens setback_;
  std::int64_t round_ = 0;

  Recycler<Line> spare_lines_;
  absl::flat_hash_map<std::int64_t, Line*> lines_;  // by owner, while anyone may read them
  std::vector<Line*> shared_;                       // those that have readers
  Overlap overlap_;
  bool is_stale_ = false;
};

}  // namespace kvsim::internal
