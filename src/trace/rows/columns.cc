#include "trace/rows/columns.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

constexpr auto kUnitWords =
    std::to_array<std::pair<std::string_view, Nanos>>({{"s", kSecond},
                                                       {"sec", kSecond},
                                                       {"secs", kSecond},
                                                       {"seconds", kSecond},
                                                       {"ms", kMillisecond},
                                                       {"millis", kMillisecond},
                                                       {"milliseconds", kMillisecond},
                                                       {"us", 1000},
                                                       {"micros", 1000},
                                                       {"microseconds", 1000},
                                                       {"ns", 1},
                                                       {"nano", 1},
                                                       {"nanos", 1},
                                                       {"nanoseconds", 1}});

// A column's rank follows who named it, then its depth, then the order of names, then of wrappers.
constexpr int kNameRank = 64;
constexpr int kDepthRank = 1 << 20;
constexpr int kOriginRank = 1 << 24;

struct NameAndUnit {
  std::string_view name;
  std::optional<Nanos> unit;
};

// Takes a unit off the end of "arrival_ms", "arrivalMs" or "Arrival (ms)".
NameAndUnit SplitOffUnit(std::string_view name) {
  std::size_t start = name.size();
  while (start > 0 && !absl::ascii_isalpha(name[start - 1])) --start;
  while (start > 0 && absl::ascii_isalpha(name[start - 1])) {
    --start;
    if (start > 0 && absl::ascii_isupper(name[start]) && absl::ascii_islower(name[start - 1]))
      break;
  }
  const std::string word = PlainName(name.substr(start));
  for (const auto& [spelling, unit] : kUnitWords) {
    if (word == spelling) return {name.substr(0, start), unit};
  }
  return {name};
}

Field FieldNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kFieldNames, name);
  if (found == kFieldNames.end()) {
    Fail("--columns takes FIELD=COLUMN pairs, and \"%s\" is not a field; choose from %s", name,
         absl::StrJoin(kFieldNames, ", ", absl::StreamFormatter()));
  }
  return static_cast<Field>(found - kFieldNames.begin());
}

}  // namespace

Columns::Columns(const Format& format, std::string_view chosen) : format_(format) {
  Add(chosen, Origin::kUser);
  Add(format.columns, Origin::kFormat);
  Add(kCommonColumns, Origin::kCommon);
  for (const std::string_view names : {kCommonWrappers, format.wrappers}) {
    std::ranges::transform(SplitAt(' ', names), std::back_inserter(wrappers_), PlainName);
  }
}

void Columns::Add(std::string_view spec, Origin origin) {
  for (const std::string_view item : SplitAt(',', spec)) {
    const std::size_t equals = item.find('=');
    const Field field = FieldNamed(Trimmed(item.substr(0, equals)));
    if (equals == std::string_view::npos) Fail("--columns: write %s=COLUMN", FieldName(field));
    const std::vector<std::string_view> names = SplitAt('|', item.substr(equals + 1));
    for (const std::string_view name : names) AddName(name, field, origin);
    if (origin == Origin::kUser || names.empty()) {
      closed_[static_cast<std::size_t>(field)] = true;
    }
  }
}

void Columns::AddName(std::string_view name, Field field, Origin origin) {
  const std::string plain = PlainName(name);
  if (!closed_[static_cast<std::size_t>(field)]) {
    const std::optional<Nanos> unit = SplitOffUnit(name).unit;
    const Column column{.name = std::string(name),
                        .field = field,
                        .rank = static_cast<int>(origin) * kOriginRank +
                                static_cast<int>(entries_.size()) * kNameRank,
                        .unit = unit,
                        .names_unit = unit.has_value(),
                        .zero_is_absent = origin == Origin::kFormat && name.ends_with('?'),
                        .is_common = origin == Origin::kCommon,
                        .is_chosen = origin == Origin::kUser};
    entries_.try_emplace(plain, Entry{column, origin});
    known_[static_cast<std::size_t>(field)] = true;
  }
  if (origin != Origin::kFormat) return;
  // The format knows the unit of its own time column, even if the user has named it too.
  const auto entry = entries_.find(plain);
  if (entry != entries_.end() && !entry->second.column.unit) {
    entry->second.column.unit = format_.time_unit;
  }
}

Columns::Entry* Columns::FindPlain(std::string_view name) {
  if (const auto found = entries_.find(PlainName(name)); found != entries_.end())
    return &found->second;
  const auto [base, unit] = SplitOffUnit(name);
  const auto time = unit ? entries_.find(PlainName(base)) : entries_.end();
  if (time == entries_.end()) return nullptr;
  const Field field = time->second.column.field;
  if (field < Field::kTime || field > Field::kTtft) return nullptr;
  Entry& entry = entries_.try_emplace(PlainName(name), time->second).first->second;
  entry.met = false;
  entry.column.unit = unit;
  entry.column.names_unit = true;
  return &entry;
}

int Columns::Unwrap(std::string_view& name) const {
  const std::size_t end = std::min(name.find('.'), name.size());
  const auto wrapper = std::ranges::find(wrappers_, PlainName(name.substr(0, end)));
  if (wrapper == wrappers_.end()) return 0;
  name.remove_prefix(std::min(end + 1, name.size()));
  return static_cast<int>(wrapper - wrappers_.begin()) + 1;
}

const Column* Columns::Find(std::string_view name) {
  constexpr int kMostWrappers = 5;
  std::string_view inner = name;
  int first_wrapper = 0;
  for (int depth = 0; depth <= kMostWrappers && !inner.empty(); ++depth) {
    if (Entry* const entry = FindPlain(inner)) {
      const bool is_new = !std::exchange(entry->met, true);
      if (depth == 0) {
        if (is_new) entry->column.name = name;
        return &entry->column;
      }
      Column column = entry->column;
      column.name = name;
      column.rank += depth * kDepthRank + first_wrapper;
      column.is_guess = column.is_common;
      return &wrapped_.try_emplace(column.name, column).first->second;
    }
    const int wrapper = Unwrap(inner);
    if (wrapper == 0) break;
    if (depth == 0) first_wrapper = wrapper;
  }
  return nullptr;
}

bool Columns::LeadsOn(std::string_view name) const {
  do {
    const std::string plain = PlainName(name);
    const auto next = entries_.upper_bound(plain);
    if (next != entries_.end() && next->first.starts_with(plain)) return true;
  } while (Unwrap(name) > 0);
  return false;
}

bool Columns::IsWrapper(std::string_view name) const {
  while (Unwrap(name) > 0) {
    if (name.empty()) return true;
  }
  return false;
}

const Column* Columns::Met(Field field) const {
  for (const auto& [plain, entry] : entries_) {
    if (entry.met && entry.column.field == field) return &entry.column;
  }
  return nullptr;
}

std::vector<std::string> Columns::Unmet() const {
  std::vector<std::string> names;
  for (const auto& [plain, entry] : entries_) {
    if (entry.origin == Origin::kUser && !entry.met) names.push_back(entry.column.name);
  }
  return names;
}

}  // namespace kvsim::internal
