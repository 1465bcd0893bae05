#include "trace/rows/columns.h"

#include <algorithm>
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
}

void Columns::Add(std::string_view spec, Origin origin) {
  for (const std::string_view item : SplitAt(',', spec)) {
    const std::size_t equals = item.find('=');
    const Field field = FieldNamed(Trimmed(item.substr(0, equals)));
    if (equals == std::string_view::npos) Fail("--columns: write %s=COLUMN", FieldName(field));
    const std::vector<std::string_view> names = SplitAt('|', item.substr(equals + 1));
    for (const std::string_view name : names) {
      AddName(name, field, origin);
      if (origin == Origin::kFormat && !format_.wrapper.empty()) {
        AddName(absl::StrFormat("%s.%s", format_.wrapper, name), field, origin);
      }
    }
    if (origin == Origin::kUser || names.empty()) {
      closed_[static_cast<std::size_t>(field)] = true;
    }
  }
}

void Columns::AddName(std::string_view name, Field field, Origin origin) {
  const std::string plain = PlainName(name);
  if (!closed_[static_cast<std::size_t>(field)]) {
    const int rank = static_cast<int>(entries_.size());
    const Column column{std::string(name), field, rank, SplitOffUnit(name).unit};
    entries_.try_emplace(plain, Entry{column, origin});
  }
  if (origin != Origin::kFormat) return;
  // The format knows the unit of its own time column, even if the user has named it too.
  const auto entry = entries_.find(plain);
  if (entry != entries_.end() && !entry->second.column.unit) {
    entry->second.column.unit = format_.time_unit;
  }
}

const Column* Columns::Find(std::string_view name) {
  auto found = entries_.find(PlainName(name));
  if (found == entries_.end()) {
    const auto [base, unit] = SplitOffUnit(name);
    const auto time = entries_.find(PlainName(base));
    if (!unit || time == entries_.end() || time->second.column.field != Field::kTime)
      return nullptr;
    found = entries_.try_emplace(PlainName(name), time->second).first;
    found->second.column.unit = unit;
  }
  Entry& entry = found->second;
  if (!std::exchange(entry.met, true)) entry.column.name = name;
  return &entry.column;
}

bool Columns::LeadsOn(std::string_view name) const {
  const std::string plain = PlainName(name);
  const auto next = entries_.upper_bound(plain);
  return next != entries_.end() && next->first.starts_with(plain);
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
