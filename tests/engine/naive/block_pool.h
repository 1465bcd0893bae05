// "The pool" of docs/rules.md, with a record for each block.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/naive/text.h"

namespace kvsim::internal::naive {

struct BlockName {
  int group = 0;
  Prefix prefix = 0;  // all tokens up to the block's end
  Tokens end = 0;

  auto operator<=>(const BlockName&) const = default;
};

struct Block {
  int references = 0;
  std::optional<BlockName> name;
  std::int64_t uses = 0;     // the requests that have held it under this name
  std::int64_t created = 0;  // the admission that computed it
  std::int64_t rank = 0;     // while cached: the lowest rank goes first,
  std::int64_t plan = 0;     // in which it was named
  std::int64_t queued = 0;   // and within a rank the longest unreferenced
};

class BlockPool {
 public:
  BlockPool(Blocks usable, std::string eviction, const Text& text)
      : eviction_(std::move(eviction)), text_(text), blocks_(usable) {
    for (Block& block : blocks_) free_.push_back(&block);
  }

  const std::vector<Block>& blocks() const { return blocks_; }
  Blocks free() const { return std::ssize(free_); }
  Blocks cached() const { return std::ssize(cached_); }
  Blocks available() const { return free() + cached(); }

  // The surviving block that was given this name first, or null.
  Block* Find(const BlockName& name) const {
    const auto found = named_.find(name);
    return found == named_.end() || found->second.empty() ? nullptr : found->second.front();
  }

  Block* Take() {
    if (free_.empty()) Evict();
    Block* block = free_.back();
    free_.pop_back();
    *block = {.references = 1};
    return block;
  }

  void Name(Block* block, const BlockName& name, std::int64_t admission, std::int64_t plan) {
    block->plan = plan;
    block->name = name;
    block->uses = 1;
    block->created = admission;
    named_[name].push_back(block);
  }

  void Attach(Block* block) {
    if (block->references++ == 0) cached_.erase(block);
    ++block->uses;
  }

  void Release(Block* block) {
    if (--block->references > 0) return;
    block->name ? Enqueue(block) : free_.push_back(block);
  }

  void Demote(Block* block) {
    if (block == nullptr || cached_.erase(block) == 0) return;
    block->rank = kDemoted;
    block->queued = ++clock_;
    cached_.insert(block);
  }

  void Unname(Block* block) {
    std::erase(named_[*block->name], block);
    block->name.reset();
  }

  void OnAdmit(RequestId id) { turn_ = std::max(turn_, text_.TurnOf(id)); }

 private:
  static constexpr std::int64_t kDemoted = -kNever - 1;  // below every policy's ranks

  struct EvictedBefore {
    bool operator()(const Block* a, const Block* b) const {
      return std::tie(a->rank, a->queued) < std::tie(b->rank, b->queued);
    }
  };

  std::int64_t RankOf(const Block& block) const {
    if (eviction_ == "lru") return 0;
    if (eviction_ == "fifo") return block.created;
    if (eviction_ == "lfu") return block.uses;
    if (eviction_ == "slru") return block.uses >= 2 ? 1 : 0;
    if (eviction_ == "belady") {
      const bool is_copy = named_.at(*block.name).front() != &block;
      return is_copy ? -kNever : -text_.NextUse(block.name->prefix, block.name->end, turn_);
    }
    throw std::logic_error("the naive model lacks the eviction policy " + eviction_);
  }

  void Enqueue(Block* block) {
    block->rank = RankOf(*block);
    block->queued = ++clock_;
    cached_.insert(block);
  }

  // Under Belady, blocks whose turn has passed queue again, those of the earliest turn first.
  void RankPassedBlocksAgain() {
    std::vector<Block*> passed;
    for (Block* block : cached_) {
      if (block->rank >= -turn_) passed.push_back(block);
    }
    std::ranges::stable_sort(passed, std::greater(), &Block::rank);
    for (Block* block : passed) {
      cached_.erase(block);
      Enqueue(block);
    }
  }

  void Evict() {
    if (cached_.empty()) throw std::logic_error("a block was taken from an exhausted pool");
    if (eviction_ == "belady") RankPassedBlocksAgain();
    Block* block = cached_.extract(cached_.begin()).value();
    Unname(block);
    free_.push_back(block);
  }

  std::string eviction_;
  const Text& text_;
  std::vector<Block> blocks_;
  std::vector<Block*> free_;
  std::set<Block*, EvictedBefore> cached_;
  std::map<BlockName, std::vector<Block*>> named_;  // in order of naming
  std::int64_t clock_ = 0;
  std::int64_t turn_ = -1;  // the latest of any request admitted
};

}  // namespace kvsim::internal::naive
