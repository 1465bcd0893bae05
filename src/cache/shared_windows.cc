#include "cache/shared_windows.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

namespace kvsim::internal {
namespace {

bool IsWindowed(Retention retention) {
  return retention == Retention::kSliding || retention == Retention::kChunked;
}

// The first token that these layers read of a sequence. Negative until a sliding window is full.
TokenCount WindowStart(const Payload& layers, TokenCount length) {
  if (layers.retention == Retention::kSliding) return length - layers.window;
  return RoundDown(std::max<TokenCount>(length - 1, 0), layers.window);
}

}  // namespace

SharedWindows::SharedWindows(std::span<const KindRules> kinds, const Paging& paging,
                             TokenCount setback)
    : has_window_(paging.groups()), full_bytes_(paging.groups()), setback_(setback) {
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    const KindRules& kind = kinds[i];
    for (int group = kind.first_group(); group < kind.end_group(); ++group)
      full_bytes_[group] = kind.is_state() ? ByteCount() : kind.PayloadOf(group);
    if (IsWindowed(kind.retention))
      AddWindow(kinds, i, {kind.retention, kind.window, kind.payload});
  }
  // Layers whose window has no kind of its own are paged as full attention.
  const auto full = std::ranges::find(kinds, Retention::kFull, &KindRules::retention);
  for (const Payload& layers : paging.payloads) {
    const bool has_kind = std::ranges::any_of(kinds, [&](const KindRules& kind) {
      return kind.retention == layers.retention && kind.window == layers.window;
    });
    if (IsWindowed(layers.retention) && !has_kind && full != kinds.end())
      AddWindow(kinds, full - kinds.begin(), layers);
  }
}

// The layers are spread over the kind's groups as its whole payload is.
void SharedWindows::AddWindow(std::span<const KindRules> kinds, std::size_t kind,
                              const Payload& layers) {
  const KindRules& rules = kinds[kind];
  Window window = {layers, kind, rules.block_size, rules.first_group(), {0}};
  ByteCount passed = 0;
  for (int group = rules.first_group(); group < rules.end_group(); ++group) {
    passed += rules.PayloadOf(group);
    const ByteCount up_to =
        layers.bytes == rules.payload ? passed : ByteCount(layers.bytes * passed / rules.payload);
    full_bytes_[group] -= up_to - window.below.back();
    has_window_[group] = 1;
    window.below.push_back(up_to);
  }
  windows_.push_back(std::move(window));
}

void SharedWindows::OnStart(BlockTables& tables) {
  if (windows_.empty()) return;
  Line* line = spare_lines_.Get();
  line->id = tables.started;
  line->owner = &tables;
  lines_[tables.started] = line;
}

bool SharedWindows::AnyReads(std::size_t kind, Range range, TokenCount computed) const {
  return std::ranges::any_of(windows_, [&](const Window& window) {
    return window.kind == kind &&
           range.end * window.block_size > WindowStart(window.layers, computed - setback_);
  });
}

void SharedWindows::OnAttach(BlockTables& tables, int group, const MatchedBlocks& matched,
                             Range range) {
  if (!HasWindow(group)) return;
  Line* line = nullptr;
  Range run;  // of touching extents on that line
  matched.ForEachExtent(range, [&](Extent& extent, Range part) {
    if (extent.holders == 0) return;
    if (line == nullptr || line->id != extent.owner || run.end != part.begin) {
      if (line != nullptr) AddReaders(*line, tables, group, run);
      const auto found = lines_.find(extent.owner);
      line = found != lines_.end() ? found->second : nullptr;
      run.begin = part.begin;
    }
    run.end = part.end;
    if (line == nullptr)
      extent.owner = 0;  // no holder can read it any more, so it is free for another
  });
  if (line != nullptr) AddReaders(*line, tables, group, run);
}

void SharedWindows::AddReaders(Line& line, BlockTables& tables, int group, Range range) {
  for (const Window& window : windows_) {
    const TokenCount end = range.end * window.block_size;
    if (window.first_group <= group && group < window.end_group() &&
        end > WindowStart(window.layers, tables.computed - setback_)) {
      AddReader(line, {&tables, &window, group, group + 1, range.begin * window.block_size, end});
    }
  }
}

void SharedWindows::AddReader(Line& line, const Reader& reader) {
  is_stale_ = true;
  std::vector<Reader>& readers = line.readers;
  if (readers.empty()) {
    shared_.push_back(&line);
    for (const Window& window : windows_) {
      if (line.owner == nullptr) break;
      ++line.owner->shared_windows;
      readers.push_back({line.owner, &window, window.first_group, window.end_group(), 0, kNever});
    }
  }
  // Groups that agree, as they nearly always do, make one reader.
  for (Reader& other : std::views::reverse(readers)) {
    if (other.tables != reader.tables) break;
    if (other.window == reader.window && other.end_group == reader.first_group &&
        other.begin == reader.begin && other.end == reader.end) {
      other.end_group = reader.end_group;
      return;
    }
  }
  ++reader.tables->shared_windows;
  readers.push_back(reader);
}

SharedWindows::ParkedReaders SharedWindows::TakeParked(const BlockTables& tables) {
  if (parked_.empty()) return {};
  auto found = parked_.extract(&tables);
  return found ? std::move(found.mapped()) : ParkedReaders();
}

void SharedWindows::OnUnpark(BlockTables& tables) {
  OnChange(tables);
  for (const auto& [line, reader] : TakeParked(tables)) {
    --line->parked;
    AddReader(*line, reader);
  }
}

void SharedWindows::OnRelease(BlockTables& tables) {
  if (windows_.empty()) return;
  OnChange(tables);
  for (const auto& [line, reader] : TakeParked(tables)) {
    if (--line->parked == 0 && line->readers.empty()) CloseIfUnshared(*line);
  }
  Line* own = lines_.at(tables.started);
  own->owner = nullptr;
  if (own->readers.empty()) CloseIfUnshared(*own);
  if (std::exchange(tables.shared_windows, 0) == 0) return;
  std::erase_if(shared_, [&](Line* line) {
    std::erase_if(line->readers, [&](const Reader& reader) { return reader.tables == &tables; });
    return CloseIfUnshared(*line);
  });
}

// Returns whether nobody but its owner reads the line.
bool SharedWindows::CloseIfUnshared(Line& line) {
  if (std::ranges::any_of(line.readers, [](const Reader& reader) { return reader.end != kNever; }))
    return false;
  for (const Reader& reader : line.readers) --reader.tables->shared_windows;
  line.readers.clear();
  if (line.owner == nullptr && line.parked == 0) {
    lines_.erase(line.id);
    spare_lines_.Put(&line);
  }
  return true;
}

ByteCount SharedWindows::Unstored(const BlockTables& tables) const {
  ByteCount total = 0;
  for (const Window& window : windows_) {
    const TokenCount stored_from = tables.shapes[window.kind].first * window.block_size;
    const TokenCount start = std::max<TokenCount>(WindowStart(window.layers, tables.computed), 0);
    total += std::max<TokenCount>(stored_from - start, 0) * window.layers.bytes;
  }
  return total;
}

void SharedWindows::Measure() {
  is_stale_ = false;
  overlap_ = {};
  std::erase_if(shared_, [&](Line* line) {
    // Windows move in step, so the order seldom changes: an insertion sort takes one pass.
    std::vector<Reader>& readers = line->readers;
    std::size_t kept = 0;
    for (Reader reader : readers) {
      const bool is_set_aside = reader.tables->is_parked && reader.end != kNever;
      if (is_set_aside) {
        parked_[reader.tables].emplace_back(line, reader);
        ++line->parked;
      }
      if (is_set_aside || !Locate(reader)) {
        --reader.tables->shared_windows;
        continue;
      }
      std::size_t place = kept++;
      for (; place > 0 && std::tie(reader.from, reader.slides) <
                              std::tie(readers[place - 1].from, readers[place - 1].slides);
           --place) {
        readers[place] = readers[place - 1];
      }
      readers[place] = reader;
    }
    readers.resize(kept);
    if (CloseIfUnshared(*line)) return true;
    for (const Window& window : windows_) MeasureLine(*line, window);
    return false;
  });
}

// Finds where the reader's window starts now. Returns false once that has passed its end for good.
bool SharedWindows::Locate(Reader& reader) {
  const BlockTables& tables = *reader.tables;
  const Window& window = *reader.window;
  if (tables.is_parked) {  // as only a line's owner can be here
    reader.from = reader.end;
    reader.slides = false;
    return true;
  }
  const TokenCount computed = tables.computed + round_ - tables.computed_in;
  if (WindowStart(window.layers, computed - setback_) >= reader.end) return false;

  const TokenCount start = WindowStart(window.layers, computed);
  const TokenCount held =
      std::max<TokenCount>(reader.begin, tables.shapes[window.kind].first * window.block_size);
  const bool is_sliding = window.layers.retention == Retention::kSliding;
  reader.from = std::max(start, held);
  reader.slides = is_sliding && start >= held;
  if (!reader.slides) {
    const TokenCount still = is_sliding ? held - start : start + window.layers.window - computed;
    overlap_.rounds = std::min<std::int64_t>(overlap_.rounds, still);
  }
  return true;
}

void SharedWindows::MeasureLine(const Line& line, const Window& window) {
  const bool groups_agree = std::ranges::all_of(line.readers, [&](const Reader& reader) {
    return reader.window != &window ||
           (reader.first_group == window.first_group && reader.end_group == window.end_group());
  });
  if (groups_agree) {
    MeasureGroup(line, window, window.first_group, window.below.back());
    return;
  }
  for (std::size_t i = 0; i + 1 < window.below.size(); ++i) {
    MeasureGroup(line, window, window.first_group + static_cast<int>(i),
                 window.below[i + 1] - window.below[i]);
  }
}

// Sweeps the readers from the lowest up. Each repeats what those before it have covered.
void SharedWindows::MeasureGroup(const Line& line, const Window& window, int group,
                                 ByteCount per_token) {
  TokenCount covered = 0;
  TokenCount last_sliding = -kNever / 2;
  for (const Reader& reader : line.readers) {
    if (reader.window != &window || group < reader.first_group || group >= reader.end_group ||
        reader.from >= reader.end) {
      continue;
    }
    const TokenCount repeated = std::min(covered, reader.end) - reader.from;
    covered = std::max(covered, reader.end);
    if (repeated > 0) overlap_.bytes += repeated * per_token;
    if (!reader.slides) {
      overlap_.rounds =
          std::min<std::int64_t>(overlap_.rounds, reader.from - last_sliding);  // until overtaken
      continue;
    }
    last_sliding = reader.from;
    if (repeated <= 0) continue;
    overlap_.per_round -= per_token;
    overlap_.rounds = std::min<std::int64_t>(overlap_.rounds, repeated);
  }
}

}  // namespace kvsim::internal
