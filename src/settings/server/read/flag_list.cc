#include "settings/server/read/flag_list.h"

#include "base/text.h"
#include "embedded/kSglangFlagLists.h"
#include "embedded/kVllmFlagLists.h"

namespace kvsim::internal {

const FlagList& FlagList::Of(ServerKind kind) {
  if (kind == ServerKind::kSglang) {
    static const FlagList sglang(kSglangFlagLists);
    return sglang;
  }
  static const FlagList vllm(kVllmFlagLists);
  return vllm;
}

FlagList::FlagList(std::span<const EmbeddedFile> files) {
  for (const EmbeddedFile& file : files) {
    auto& release = releases_.emplace_back();
    for (const std::string_view line : SplitAt('\n', file.text)) {
      const std::vector<std::string_view> cells = SplitAt('\t', line);
      for (const std::string_view spelling : SplitAt(' ', cells[1])) {
        const FlagSpec spec = {cells[0], spelling, cells[2], cells.size() > 3 ? cells[3] : ""};
        release.emplace(spelling, spec);
        if (spec.takes != "=false") by_name_.emplace(spec.name, spec);
      }
    }
  }
}

const FlagSpec* FlagList::Spelled(std::string_view spelling) const {
  for (const auto& release : releases_) {
    if (const auto found = release.find(spelling); found != release.end()) return &found->second;
  }
  return nullptr;
}

const FlagSpec* FlagList::Abbreviated(std::string_view start) const {
  if (start.size() < 3 || !start.starts_with("--")) return nullptr;
  // The last list is not a parser's own.
  for (const auto& release : std::span(releases_).first(releases_.size() - 1)) {
    const FlagSpec* meant = nullptr;
    bool is_ambiguous = false;
    for (auto at = release.lower_bound(start); at != release.end() && at->first.starts_with(start);
         ++at) {
      const FlagSpec& spec = at->second;
      if (meant == nullptr) meant = &spec;
      is_ambiguous = is_ambiguous || spec.name != meant->name || spec.takes != meant->takes;
    }
    if (meant != nullptr && !is_ambiguous) return meant;
  }
  return nullptr;
}

const FlagSpec* FlagList::Named(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second;
}

std::vector<std::string> FlagList::Spellings() const {
  std::vector<std::string> spellings;
  for (const auto& release : releases_) {
    for (const auto& entry : release) spellings.emplace_back(entry.first);
  }
  return spellings;
}

}  // namespace kvsim::internal
