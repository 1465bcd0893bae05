// The table of settings, for code that goes through them all or finds one by a user's text.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/settings.h"
#include "settings/setting.h"

namespace kvsim::internal {

// "prefill.NAME" is NAME for the prefill engines of a disaggregated deployment.
inline constexpr std::string_view kPrefillScope = "prefill.";
// As the value of such a setting: as if NAME were not given.
inline constexpr std::string_view kAsIfNotGiven = "default";

struct SettingArea {
  std::string_view title;
  std::span<const Setting> rows;
  bool per_side = false;  // its settings have "prefill." forms
};

// In the order of --help.
std::span<const SettingArea> SettingAreas();
// The area whose settings decide how a trace is read.
SettingArea ReadingSettings();
// The rows of every area, then their "prefill." forms.
std::span<const Setting> SettingRows();
// Without the "prefill." forms.
std::vector<std::string> SettingNames(Commands commands = ~Commands{0});

// `name` may have '_' for '-' and for '.'. Null if there is none.
const Setting* FindSetting(std::string_view name);
// The same, but throws Error, suggesting the nearest.
const Setting& SettingNamed(std::string_view name);

// Throws Error, saying what the setting takes.
Settings::Value ParseSetting(const Setting& row, std::string_view text);
// The values in a list, by the row's rule for commas.
std::vector<std::string> SplitList(const Setting& row, std::string_view text);

}  // namespace kvsim::internal
