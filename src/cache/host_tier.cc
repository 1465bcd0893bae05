#include "cache/host_tier.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

// Host hits end at multiples of this. 0 if the full kinds differ in their block size.
TokenCount HostAlignment(const Paging& paging) {
  TokenCount full = 0;
  TokenCount largest = 0;
  for (const GroupKind& kind : paging.kinds) {
    largest = std::max<TokenCount>(largest, kind.block_size);
    if (kind.retention != Retention::kFull) continue;
    if (full != 0 && full != kind.block_size) return 0;
    full = kind.block_size;
  }
  return full != 0 ? full : largest;
}

}  // namespace

HostTier::HostTier(BlockCount capacity, const CacheConfig& config, const HoldingLimits& limits,
                   const Pool& gpu)
    : gpu_(gpu),
      pool_(capacity, gpu.shape().block_sizes),
      alignment_(HostAlignment(config.paging)),
      shares_loads_(config.prefix_caching),
      keeps_prompt_tail_(!config.retention_interval) {
  CacheConfig on_host = config;
  on_host.paging.alignment = alignment_;
  for (const KindRules& rules : KindRules::OfAll(on_host, limits)) {
    kinds_.push_back({.rules = rules,
                      .window = rules.drops() ? CeilDiv(rules.window, rules.block_size) : 0,
                      .is_sparse = rules.hits_by_tail() && alignment_ > 0 &&
                                   alignment_ % rules.block_size == 0});
    has_windows_ = has_windows_ || rules.drops();
  }
  for (const Kind& kind : kinds_) {
    for (int group = kind.rules.first_group(); group < kind.rules.end_group(); ++group)
      lookup_order_.emplace_back(&kind, group);
  }
  std::ranges::stable_sort(lookup_order_, std::greater(), [](const auto& entry) {
    return entry.first->window == 0 ? BlockCount(kNever) : entry.first->window;
  });
}

void HostTier::Begin(HostUse& use, const Path& path, TokenCount prompt) const {
  use.path = path;
  use.prompt = prompt;
  use.stamp = 0;
  use.seen.resize(gpu_.shape().block_sizes.size());
  for (RangeSet& seen : use.seen) seen.clear();
  use.stored.resize(kinds_.size());
}

void HostTier::End(const HostUse& use) {
  const HostPool::Stamp stamp = 2 * ++stamps_ + 1;
  for (int group = 0; group < std::ssize(use.seen); ++group) {
    for (const Range range : use.seen[group].ranges()) {
      ForEachSpan(use.path, group, range, [&](const Span& span) {
        pool_.Update(span, [&](HostPool::State& state) { state.stamp = stamp; });
      });
    }
  }
}

void HostTier::Restart(HostUse& use, const BlockTables& tables) const {
  std::ranges::transform(tables.shapes, use.stored.begin(), &TableShape::first);
  if (alignment_ == 0) return;
  use.boundaries = {RoundDown(use.prompt - 1, alignment_),
                    RoundDown(tables.boundaries[1], alignment_),
                    RoundDown(tables.boundaries[2], alignment_)};
}

Transfer HostTier::BeginLoad(HostUse& use, const BlockTables& tables, TokenCount hit) {
  Restart(use, tables);
  Transfer load;
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    const KindRules& kind = kinds_[i].rules;
    const TableShape& shape = tables.shapes[i];
    const Range range = {std::max(shape.first, hit / kind.block_size), shape.length};
    use.stored[i] = range.end;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      ForEachSpan(use.path, group, range, [&](const Span& span) {
        load.spans.push_back(span);
        load.blocks += span.range.size();
      });
    }
  }
  Pin(load.spans, 1);
  for (const Span& span : load.spans) Touch(use, span);
  return load;
}

void HostTier::EndLoad(const Transfer& load) { Pin(load.spans, -1); }

std::optional<Transfer> HostTier::BeginStore(HostUse& use, std::span<const TableShape> shapes,
                                             TokenCount tokens) {
  Transfer store;
  BlockCount of_full_groups = 0;
  present_.clear();
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    const KindRules& kind = kinds_[i].rules;
    ChooseOffer(use, kinds_[i], {use.stored[i], tokens / kind.block_size});
    const BlockCount before = store.blocks;
    Position held_from = 0;
    if (kind.drops()) held_from = shapes.empty() ? kNever : shapes[i].first;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      for (const Range range : offer_.ranges()) {
        // What a window has left behind can be copied for as long as the GPU has it cached.
        matched_.Find(gpu_, use.path, group, range.Within({0, held_from}));
        matched_.ForEachPresent(
            [&](ExtentList& /*list*/, Range part) { Sort(use, group, part, store); });
        Sort(use, group, range.Within({held_from, kNever}), store);
      }
    }
    if (!kind.drops()) of_full_groups += store.blocks - before;
  }
  if (!MakeRoom(store.blocks)) {
    is_refusal_firm_ = !has_windows_ || of_full_groups > pool_.free() + pool_.evictable();
    return std::nullopt;
  }
  for (const Span& span : store.spans) pool_.Insert(span, {.stamp = use.stamp, .written = false});
  for (std::size_t i = 0; i < kinds_.size(); ++i)
    use.stored[i] = std::max(use.stored[i], tokens / kinds_[i].rules.block_size);
  return store;
}

void HostTier::EndStore(const Transfer& store) {
  for (const Span& span : store.spans)
    pool_.Update(span, [](HostPool::State& state) { state.written = true; });
}

// Fills offer_ with the positions in `range` that a later hit could use.
void HostTier::ChooseOffer(const HostUse& use, const Kind& kind, Range range) {
  offer_.clear();
  if (!kind.is_sparse) {
    offer_.Add(range);
    return;
  }
  if (keeps_prompt_tail_) {
    const Position end = use.prompt / kind.rules.block_size;
    const Position last_aligned = RoundDown(use.prompt, alignment_) / kind.rules.block_size;
    offer_.Add(
        range.Within({std::max<Position>(last_aligned, end - kind.rules.hit_blocks()), end}));
  }
  while (!range.empty()) {
    const Range retained = kind.rules.NextRetained(range, use.boundaries);
    offer_.Add(retained);
    range.begin = retained.end;
  }
}

// Sorts offered blocks into `missing` and present_. Only blocks that are being written escape
// being touched.
void HostTier::Sort(HostUse& use, int group, Range range, Transfer& missing) {
  ForEachSpan(use.path, group, range, [&](const Span& span) {
    Position at = span.range.begin;
    const auto miss_until = [&](Position end) {
      if (at == end) return;
      missing.spans.push_back({span.chain, group, {at, end}});
      missing.blocks += end - at;
      use.seen[group].Add({at, end});
      StampOf(use);
    };
    written_.clear();
    pool_.ForEachRun(span, [&](Range run, const HostPool::State& state) {
      miss_until(run.begin);
      at = run.end;
      if (!state.written) return;
      if (!written_.empty() && written_.back().range.end == run.begin) {
        written_.back().range.end = run.end;
      } else {
        written_.push_back({span.chain, group, run});
      }
    });
    miss_until(span.range.end);
    for (const Span& part : written_) Touch(use, part);
    present_.insert(present_.end(), written_.begin(), written_.end());
  });
}

// Frees `count` blocks, or changes nothing. The offer's own blocks are safe from it.
bool HostTier::MakeRoom(BlockCount count) {
  const BlockCount lacking = count - pool_.free();
  if (lacking <= 0) return true;
  if (lacking > pool_.evictable()) return false;
  Pin(present_, 1);
  const bool fits = lacking <= pool_.evictable();
  if (fits) {
    pool_.Evict(lacking);
    evicted_ += lacking;
  }
  Pin(present_, -1);
  return fits;
}

// A request lends its stamp to a block once, when it first meets it.
void HostTier::Touch(HostUse& use, const Span& span) {
  use.seen[span.group].Add(span.range, [&](Range unseen) {
    pool_.Update({span.chain, span.group, unseen}, [stamp = StampOf(use)](HostPool::State& state) {
      state.stamp = std::max(state.stamp, stamp);
    });
  });
}

void HostTier::Pin(std::span<const Span> spans, int change) {
  for (const Span& span : spans)
    pool_.Update(span, [&](HostPool::State& state) { state.pins += change; });
}

HostPool::Stamp HostTier::StampOf(HostUse& use) {
  if (use.stamp == 0) use.stamp = 2 * ++stamps_;
  return use.stamp;
}

}  // namespace kvsim::internal
