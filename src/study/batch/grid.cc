#include "study/batch/grid.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/batch.h"
#include "settings/table.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {

std::vector<Settings> Combinations(const Sweep& sweep) {
  std::vector<Settings> cells = {sweep.fixed};
  for (const Sweep::Axis& axis : sweep.axes) {
    if (cells.size() * axis.values.size() > kMaxGridCells) {
      Fail("the lists make over %s; shorten them", FormatCount(kMaxGridCells, "combination"));
    }
    for (const Settings& cell : std::exchange(cells, {})) {
      for (const std::string& value : axis.values) cells.emplace_back(cell).Set(axis.name, value);
    }
  }
  return cells;
}

Json VariedIn(const Settings& settings, const Sweep& sweep) {
  Json varied = Json::object();
  if (sweep.axes.empty()) return varied;
  const Json all = settings.ToJson();
  for (const Sweep::Axis& axis : sweep.axes) varied[axis.name] = all.at(axis.name);
  return varied;
}

std::string VariedText(std::string_view name, const Json& value) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value.dump();
  const double number = value;
  if (SettingNamed(name).type == SettingType::kSize) {
    const ByteUnit unit = UnitFor(number);
    if (std::fmod(4 * number, unit.bytes) == 0) {
      return absl::StrFormat("%s%s", NumberJson(number / unit.bytes).dump(), unit.name);
    }
  }
  return (value.is_number_float() ? NumberJson(number) : value).dump();
}

std::string VariedLabel(const Json& varied) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : varied.items()) {
    parts.push_back(name + "=" + VariedText(name, value));
  }
  return absl::StrJoin(parts, " ");
}

}  // namespace kvsim::internal
