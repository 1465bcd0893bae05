// "Naming", "Look-up", "Kinds" and "The ledger" of docs/rules.md, position by position.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "engine/naive/block_pool.h"
#include "kvsim/engine_config.h"
#include "kvsim/ledger.h"

namespace kvsim::internal::naive {

struct Table {
  std::vector<Block*> blocks;  // null is a hole
  Blocks cursor = 0;
};

// A request, as the cache knows it.
struct Holder {
  RequestId id = 0;
  Tokens prompt = 0;
  Tokens computed = 0;
  Tokens junction = 0;
  std::int64_t admission = 0;
  std::vector<Table> tables;  // by group; empty unless it runs or loads
};

struct Hit {
  Tokens tokens = 0;
  Tokens junction = 0;
  std::vector<Table> tables;  // as they would be once attached
};

class Cache {
  using enum Retention;

 public:
  // An unbounded pool is one of `plenty` blocks.
  Cache(const EngineConfig& config, const Text& text, Blocks plenty)
      : config_(config.cache),
        limits_(config.scheduler),
        alignment_(config_.paging.alignment),
        text_(text),
        pool_(config_.blocks ? *config_.blocks - 1 : plenty, config_.eviction, text) {
    for (const GroupKind& kind : config_.paging.kinds) {
      groups_.insert(groups_.end(), kind.groups, &kind);
    }
  }

  const BlockPool& pool() const { return pool_; }
  const std::vector<const GroupKind*>& groups() const { return groups_; }

  // The block size of states that are cached, or 0.
  Tokens StateBlock() const {
    const auto state = std::ranges::find(groups_, kState, &GroupKind::retention);
    return state != groups_.end() && config_.prefix_caching ? (*state)->block_size : 0;
  }

  Hit Lookup(RequestId id, Tokens limit) const {
    Hit hit = {.tokens = config_.prefix_caching ? limit : 0};
    Tokens longest = 0;
    for (Tokens before = -1; hit.tokens != before;) {
      before = hit.tokens;
      for (const bool full : {true, false}) {
        for (const GroupKind& kind : config_.paging.kinds) {
          if ((kind.retention == kFull) != full) continue;
          hit.tokens = HitOfKind(id, kind, hit.tokens);
          longest = std::max(longest, hit.tokens);
        }
      }
    }
    hit.junction = longest > hit.tokens ? longest : 0;
    for (int group = 0; group < std::ssize(groups_); ++group) {
      Table& table = hit.tables.emplace_back();
      table.cursor = hit.tokens / groups_[group]->block_size;
      table.blocks.resize(FirstAttached(*groups_[group], hit.tokens));
      for (Blocks at = std::ssize(table.blocks); at < table.cursor; ++at) {
        table.blocks.push_back(pool_.Find(NameOf(id, group, at)));
      }
    }
    return hit;
  }

  // A load moves the windows on to `loaded` tokens: what they leave behind is not attached.
  void SkipTo(Hit& hit, Tokens loaded) const {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      std::vector<Block*>& blocks = hit.tables[group].blocks;
      const Blocks holes = LeftBehind(*groups_[group], loaded) / groups_[group]->block_size;
      blocks.resize(std::max(std::ssize(blocks), holes));
      std::fill_n(blocks.begin(), holes, nullptr);
    }
  }

  void BeginPlan() { states_named_.clear(); }
  bool EndsInStateNamedInThisPlan(RequestId id, Tokens hit) const {
    return states_named_.contains(text_.PrefixOf(id, hit));
  }

  // need(T): the new blocks, and the hit blocks that nobody references.
  Blocks Need(const Hit& hit, Tokens tokens, bool capped) const {
    Blocks need = NewBlocks(hit.tables, tokens, capped);
    for (const Table& table : hit.tables) {
      for (const Block* block : table.blocks) {
        if (block != nullptr && block->references == 0) ++need;
      }
    }
    return need;
  }

  Blocks NewBlocks(const std::vector<Table>& tables, Tokens tokens, bool capped = false) const {
    Blocks total = 0;
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const GroupKind& kind = *groups_[group];
      const Blocks length = std::min(CeilDiv(tokens, kind.block_size), capped ? Cap(kind) : kNever);
      const Blocks positions = std::max<Blocks>(length - std::ssize(tables[group].blocks), 0);
      total += kind.retention == kState ? std::min<Blocks>(positions, 1) : positions;
    }
    return total;
  }

  void Attach(Holder& holder, const Hit& hit) {
    pool_.OnAdmit(holder.id);
    holder.tables = hit.tables;
    holder.junction = hit.junction;
    holder.admission = ++admissions_;
    for (const Table& table : holder.tables) {
      for (Block* block : table.blocks) {
        if (block != nullptr) pool_.Attach(block);
      }
    }
  }

  void Grow(Holder& holder, Tokens tokens) {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      std::vector<Block*>& blocks = holder.tables[group].blocks;
      const Blocks length = CeilDiv(tokens, groups_[group]->block_size);
      while (std::ssize(blocks) < length) {
        const bool is_hole = groups_[group]->retention == kState && std::ssize(blocks) < length - 1;
        blocks.push_back(is_hole ? nullptr : pool_.Take());
      }
    }
  }

  void NameUpTo(Holder& holder, Tokens tokens) {
    for (int group = 0; config_.prefix_caching && group < std::ssize(groups_); ++group) {
      const GroupKind& kind = *groups_[group];
      Table& table = holder.tables[group];
      for (; table.cursor < RoundDown(tokens, alignment_) / kind.block_size; ++table.cursor) {
        Block* block = table.blocks.at(table.cursor);
        if (block == nullptr || !GetsName(holder, kind, table.cursor)) continue;
        pool_.Name(block, NameOf(holder.id, group, table.cursor), holder.admission);
        if (kind.retention == kState) states_named_.insert(block->name->prefix);
      }
    }
  }

  void DropLeftBehind(Holder& holder, Tokens settled) {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const GroupKind& kind = *groups_[group];
      ReleaseBelow(holder.tables[group], LeftBehind(kind, settled) / kind.block_size);
    }
  }

  void Release(Holder& holder) {
    for (Table& table : holder.tables) ReleaseBelow(table, std::ssize(table.blocks));
    holder.tables.clear();
  }

  // The columns that a running request adds to.
  void AddToLedger(const Holder& holder, Ledger& ledger) const {
    const Tokens c = holder.computed;
    for (const Payload& layers : config_.paging.payloads) {
      Tokens readable = layers.retention == kState ? 1 : c;
      if (layers.retention == kSliding) readable = std::min(c, layers.window);
      if (layers.retention == kChunked) readable = (c - 1) % layers.window + 1;
      ledger[kLogical] += readable * layers.bytes;
      ledger[kOutOfWindow] -= readable * layers.bytes;
    }
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      const GroupKind& kind = *groups_[group];
      // The groups of a kind hold the same positions, so the first stands for all its layers.
      const Bytes bytes = group == 0 || groups_[group - 1] != &kind ? kind.payload : 0;
      const Tokens slots = kind.retention == kState ? 1 : kind.block_size;
      const std::vector<Block*>& blocks = holder.tables[group].blocks;
      for (Blocks at = 0; at < std::ssize(blocks); ++at) {
        if (blocks[at] == nullptr) continue;
        const Tokens stored = std::min(slots, c - at * kind.block_size);
        ledger[kOutOfWindow] += stored * bytes;
        ledger[kRounding] += (slots - stored) * bytes;
        ledger[kPadding] += config_.paging.block_bytes - slots * bytes;
      }
    }
  }

  // The columns that come from the blocks' own records.
  Ledger PoolLedger() const {
    const Bytes bytes = config_.paging.block_bytes;
    Ledger ledger{};
    for (const Block& block : pool_.blocks()) {
      ledger[block.references > 0 ? kAllocated : block.name ? kCached : kFree] += bytes;
      if (block.references > 1) ledger[kShared] += (block.references - 1) * bytes;
    }
    if (!config_.blocks) ledger[kFree] = 0;
    return ledger;
  }

  BlockName NameOf(RequestId id, int group, Blocks position) const {
    const Tokens end = (position + 1) * groups_[group]->block_size;
    return {group, text_.PrefixOf(id, end), end};
  }

  static Tokens LeftBehind(const GroupKind& kind, Tokens settled) {
    if (kind.retention == kSliding) return settled - kind.window + 1;
    if (kind.retention == kChunked) return RoundDown(settled, kind.window);
    return kind.retention == kState ? settled - 1 : 0;
  }

 private:
  // k: the blocks that a hit of a sliding or state kind needs.
  static Blocks HitBlocks(const GroupKind& kind) {
    return kind.retention == kState ? 1 : CeilDiv(kind.window - 1, kind.block_size);
  }

  static Blocks FirstAttached(const GroupKind& kind, Tokens hit) {
    if (kind.retention == kFull) return 0;
    if (kind.retention == kChunked) return RoundDown(hit, kind.window) / kind.block_size;
    return std::max<Blocks>(hit / kind.block_size - HitBlocks(kind), 0);
  }

  // For every kind, it is the longest hit whose blocks to attach to are all present.
  Tokens HitOfKind(RequestId id, const GroupKind& kind, Tokens limit) const {
    if (kind.retention == kSliding && kind.window == 1) return 0;
    Tokens hit = RoundDown(limit, alignment_);
    while (!CanAttach(id, kind, hit)) hit -= alignment_;
    return hit;
  }

  bool CanAttach(RequestId id, const GroupKind& kind, Tokens hit) const {
    for (Blocks at = hit / kind.block_size - 1; at >= FirstAttached(kind, hit); --at) {
      for (int group = 0; group < std::ssize(groups_); ++group) {
        if (groups_[group] == &kind && pool_.Find(NameOf(id, group, at)) == nullptr) return false;
      }
    }
    return true;
  }

  bool GetsName(const Holder& holder, const GroupKind& kind, Blocks position) const {
    if (kind.retention == kFull || kind.retention == kChunked) return true;
    const auto is_in_tail_of = [&](Tokens end) {
      const Blocks from_end = RoundDown(end, alignment_) / kind.block_size - position;
      return from_end >= 1 && from_end <= HitBlocks(kind);
    };
    const Tokens block_end = (position + 1) * kind.block_size;
    const std::optional<Tokens>& interval = config_.retention_interval;
    if (!interval) return kind.retention == kState || is_in_tail_of(RoundUp(block_end, alignment_));
    return (*interval > 0 && is_in_tail_of(RoundUp(block_end, *interval))) ||
           is_in_tail_of(holder.prompt - 1) || is_in_tail_of(holder.junction);
  }

  Blocks Cap(const GroupKind& kind) const {
    const Tokens in_flight = (limits_.async_scheduling ? 2 : 1) * limits_.max_num_batched_tokens;
    const auto blocks_for = [&](Tokens window) {
      return CeilDiv(std::min(window + in_flight, limits_.max_model_len), kind.block_size);
    };
    if (kind.retention == kSliding) return blocks_for(kind.window - 1) + 1;
    return kind.retention == kChunked ? blocks_for(kind.window) : kNever;
  }

  void ReleaseBelow(Table& table, Blocks end) {
    for (Blocks at = end - 1; at >= 0; --at) {
      if (Block* block = std::exchange(table.blocks.at(at), nullptr)) pool_.Release(block);
    }
  }

  const CacheConfig& config_;
  const SchedulerConfig& limits_;
  const Tokens alignment_;
  const Text& text_;
  BlockPool pool_;
  std::vector<const GroupKind*> groups_;
  std::int64_t admissions_ = 0;
  std::set<Prefix> states_named_;
};

}  // namespace kvsim::internal::naive
