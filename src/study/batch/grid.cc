#include "study/batch/grid.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>
#include <variant>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/batch.h"
#include "settings/table.h"
#include "study/batch/command_line.h"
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

std::vector<Varied> VariedIn(const Settings& settings, const Sweep& sweep) {
  std::vector<Varied> varied;
  for (const Sweep::Axis& axis : sweep.axes) {
    const Setting& row = SettingNamed(axis.name);
    const std::string text = settings.ToText(axis.name);
    varied.push_back(
        {axis.name, row.type == SettingType::kDuration ? text : ParseSetting(row, text)});
  }
  return varied;
}

std::string VariedText(const Varied& varied) {
  if (const auto* text = std::get_if<std::string>(&varied.value)) return *text;
  if (const auto* truth = std::get_if<bool>(&varied.value)) return *truth ? "true" : "false";
  if (const auto* real = std::get_if<double>(&varied.value)) return NumberText(*real);
  const std::int64_t whole = std::get<std::int64_t>(varied.value);
  if (SettingNamed(varied.name).type == SettingType::kSize) {
    const auto bytes = static_cast<double>(whole);
    const ByteUnit unit = UnitFor(bytes);
    if (std::fmod(4 * bytes, unit.bytes) == 0) {
      return NumberText(bytes / unit.bytes).append(unit.name);
    }
  }
  return std::to_string(whole);
}

std::string VariedLabel(const std::vector<Varied>& varied) {
  return absl::StrJoin(varied, " ", [](std::string* label, const Varied& one) {
    *label += one.name + "=" + VariedText(one);
  });
}

std::string ShortName(const std::string& name) {
  const std::string_view alias = SettingNamed(name).alias;
  return alias.empty() ? name : std::string(alias.substr(alias.find_first_not_of('-')));
}

std::string ShortLabel(const std::vector<Varied>& varied, const std::vector<Varied>& beside) {
  std::vector<std::string> parts;
  for (const Varied& one : varied) {
    if (std::ranges::count(beside, one) > 0) continue;
    parts.push_back(ShortName(one.name) + "=" + VariedText(one));
  }
  return absl::StrJoin(parts, " ");
}

Json ToJson(const std::vector<Varied>& varied) {
  Json json = Json::object();
  for (const Varied& one : varied) {
    json[one.name] = std::visit([](const auto& value) { return Json(value); }, one.value);
  }
  return json;
}

Json GivenFlags(const Sweep& sweep) {
  Json flags = GivenFlags(sweep.fixed);
  for (const Sweep::Axis& axis : sweep.axes) flags[axis.name] = axis.values;
  return flags;
}

}  // namespace kvsim::internal
