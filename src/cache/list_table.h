#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/extent_list.h"

namespace kvsim::internal {

// The extent lists that are not empty, by chain and group. The groups of a chain are used one after
// the other, so their lists lie side by side, behind one entry. A list never moves.
class ListTable {
 public:
  explicit ListTable(std::size_t groups) : groups_(groups) {}

  ExtentList* Find(ChainId chain, int group) const {
    const auto found = chains_.find(chain);
    if (found == chains_.end()) return nullptr;
    ExtentList& list = found->second.lists[group];
    return list.empty() ? nullptr : &list;
  }
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (const auto& [chain, entry] : chains_) {
      for (const ExtentList& list : std::span(entry.lists, groups_)) {
        if (!list.empty()) visit(list);
      }
    }
  }

  // REQUIRES: the caller adds an extent to it.
  ExtentList& Open(ChainId chain, int group);
  // REQUIRES: it has just lost its last extent.
  void Close(const ExtentList& list);

 private:
  struct Entry {
    ExtentList* lists = nullptr;  // by group
    int open = 0;
  };

  std::size_t groups_;
  absl::flat_hash_map<ChainId, Entry> chains_;
  std::vector<std::vector<ExtentList>> batches_;
  std::vector<ExtentList*> spare_;
};

}  // namespace kvsim::internal
