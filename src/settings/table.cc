#include "settings/table.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/suggest.h"

namespace kvsim::internal {

std::span<const SettingArea> SettingAreas() {
  static const std::array areas = {
      ModelSettings(),      //
      PoolSettings(),       //
      SchedulerSettings(),  //
      PolicySettings(),     //
      ReadingSettings(),    //
      LoadSettings(),       //
      ClientSettings(),     //
      FleetSettings(),      //
      SizeSettings(),       //
  };
  return areas;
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
  const auto dashed = [](char c) { return c == '_' ? '-' : c; };
  for (const SettingArea& area : SettingAreas()) {
    for (const Setting& row : area.rows) {
      if (std::ranges::equal(name, row.name, {}, dashed)) return &row;
    }
  }
  return nullptr;
}

const Setting& SettingNamed(std::string_view name) {
  const Setting* row = FindSetting(name);
  if (!row) Fail("unknown setting \"%s\"%s", name, DidYouMean(name, SettingNames()));
  return *row;
}

}  // namespace kvsim::internal
