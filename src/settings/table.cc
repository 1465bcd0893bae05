#include "settings/table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>

#include "base/fail.h"
#include "base/names.h"
#include "base/suggest.h"
#include "settings/rows.h"

namespace kvsim::internal {
namespace {

// An area's struct holds rows and nothing else, so it has the bytes of an array of them.
template <typename Area>
std::span<const Setting> RowsOf() {
  static const auto rows =
      std::bit_cast<std::array<Setting, sizeof(Area) / sizeof(Setting)>>(Area{});
  return rows;
}

struct FlatTable {
  FlatTable() {
    for (const SettingArea& area : SettingAreas()) {
      rows.insert(rows.end(), area.rows.begin(), area.rows.end());
    }
    for (const SettingArea& area : SettingAreas()) {
      for (const Setting& row : area.rows) {
        if (!area.per_side || row.one_for_both_sides) continue;
        Setting& scoped = rows.emplace_back(row);
        scoped.name = names.emplace_back(kPrefillScope).append(row.name);
        scoped.fallback = scoped.alias = "";
      }
    }
  }

  std::vector<Setting> rows;
  std::deque<std::string> names;  // that the "prefill." rows refer to
};

}  // namespace

SettingArea ReadingSettings() { return {"Reading the trace", RowsOf<ReadingRows>()}; }

std::span<const SettingArea> SettingAreas() {
  static const auto areas = std::to_array<SettingArea>({
      {.title = "Model", .rows = RowsOf<ModelRows>(), .per_side = true},
      {.title = "Pool and step time", .rows = RowsOf<PoolRows>(), .per_side = true},
      {.title = "Scheduler", .rows = RowsOf<SchedulerRows>(), .per_side = true},
      {.title = "Policies", .rows = RowsOf<PolicyRows>(), .per_side = true},
      {.title = "SGLang", .rows = RowsOf<SglangRows>(), .per_side = true},
      {.title = "From a running server", .rows = RowsOf<ServerRows>(), .per_side = true},
      ReadingSettings(),
      {.title = "Load", .rows = RowsOf<LoadRows>()},
      {.title = "Clients and statistics", .rows = RowsOf<ClientRows>()},
      {.title = "Host tier and replicas", .rows = RowsOf<FleetRows>(), .per_side = true},
      {.title = "Sequences to size", .rows = RowsOf<SizeRows>()},
  });
  return areas;
}

std::span<const Setting> SettingRows() {
  static const FlatTable table;
  return table.rows;
}

std::vector<std::string> SettingNames(Commands commands) {
  std::vector<std::string> names;
  for (const SettingArea& area : SettingAreas()) {
    for (const Setting& row : area.rows) {
      if (row.commands & commands) names.emplace_back(row.name);
    }
  }
  return names;
}

const Setting* FindSetting(std::string_view name) {
  const auto same = [](char written, char own) {
    return written == own || ((written == '_' || written == '-') && (own == '-' || own == '.'));
  };
  for (const Setting& row : SettingRows()) {
    if (std::ranges::equal(name, row.name, same)) return &row;
  }
  return nullptr;
}

const Setting& SettingNamed(std::string_view name) {
  if (const Setting* row = FindSetting(name)) return *row;
  if (name.starts_with(kPrefillScope) && FindSetting(name.substr(kPrefillScope.size()))) {
    Fail("%s cannot differ on the prefill side", name.substr(kPrefillScope.size()));
  }
  Fail("unknown setting \"%s\"%s", name, DidYouMean(name, NamesIn(SettingRows())));
}

}  // namespace kvsim::internal
