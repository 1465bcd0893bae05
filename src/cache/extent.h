// Cached blocks are kept as ranges, so that cost follows events and not the number of blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/count.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// A place in a block table: position i covers tokens [i B, (i + 1) B).
using Position = std::int64_t;
inline constexpr Position kNoPosition = -1;

struct Range {
  Position begin = 0;
  Position end = 0;

  BlockCount size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Range Within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

// A node of an intrusive list that starts at a bare link.
struct QueueLink {
  QueueLink* older = nullptr;
  QueueLink* newer = nullptr;

  void InsertAfter(QueueLink* place) {
    older = place;
    newer = place->newer;
    if (newer != nullptr) newer->older = this;
    place->newer = this;
  }
  void Unlink() {
    older->newer = newer;
    if (newer != nullptr) newer->older = older;
    older = newer = nullptr;
  }
  bool is_linked() const { return older != nullptr; }
};

class ExtentList;

// Hashed blocks at consecutive positions with the same number of holders. Its link places it in the
// eviction queue if nobody holds it, and in its holder's list if it is a held duplicate. What
// eviction reads of it lies in the first of its two cache lines.
struct alignas(64) Extent : QueueLink {
  ExtentList* list = nullptr;
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::int32_t holders = 0;
  std::int32_t parked = 0;  // the holders that do not run, since their blocks are in transfer

  // Older blocks have the same hashes, and look-ups find those.
  bool is_duplicate = false;
  bool is_ranked = false;  // it is in the eviction queue under `rank` and `released`

  std::int64_t owner = 0;  // see SharedWindows; 0 in a group without windows

  // What the eviction policy reads of a block's past: see EvictionPolicy::History.
  std::int64_t spread = 0;  // the first block's score, less the last one's
  std::int64_t score = 0;   // of the last block
  std::int64_t rank = 0;
  std::int64_t released = 0;

  std::int64_t plan = 0;  // of a state: the plan in which it was cached
  Extent* prev_duplicate = nullptr;
  Extent* next_duplicate = nullptr;

  Range range() const { return {begin, end}; }
  BlockCount size() const { return end - begin; }
};

}  // namespace kvsim::internal
