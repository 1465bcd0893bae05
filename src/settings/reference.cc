#include "settings/reference.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace kvsim::internal {
namespace {

std::string_view Placeholder(const Setting& row) {
  if (!row.placeholder.empty()) return row.placeholder;
  switch (row.type) {
    case SettingType::kInt:
      return "N";
    case SettingType::kReal:
      return "X";
    case SettingType::kSize:
      return "SIZE";
    case SettingType::kDuration:
      return "TIME";
    default:
      return row.words.empty() ? "TEXT" : "NAME";
  }
}

std::string CommandNames(Commands commands) {
  constexpr std::pair<Commands, const char*> kNames[] = {{kForRun, "run"},
                                                         {kForSize, "size"},
                                                         {kForCurve, "curve"},
                                                         {kForTraceStats, "stats"},
                                                         {kForTraceConvert, "convert"},
                                                         {kForTraceGenerate, "generate"}};
  std::vector<std::string> names;
  for (const auto& [command, name] : kNames) {
    if (commands & command) names.emplace_back(name);
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::string Synopsis(const Setting& row) {
  if (row.type == SettingType::kBool) return absl::StrFormat("--[no-]%s", row.name);
  return absl::StrFormat("%s%s--%s %s", row.alias, row.alias.empty() ? "" : ", ", row.name,
                         Placeholder(row));
}

std::string Description(const Setting& row) {
  if (row.type != SettingType::kText || row.words.empty()) return std::string(row.help);
  return absl::StrFormat("%s One of %s.", row.help,
                         absl::StrReplaceAll(std::string(row.words), {{"|", ", "}}));
}

std::string SettingsReference() {
  std::string page;
  for (const SettingArea& area : SettingAreas()) {
    absl::StrAppendFormat(
        &page, "\n### %s\n\n| Setting | Default | Meaning | Commands |\n|---|---|---|---|\n",
        area.title);
    for (const Setting& row : area.rows) {
      absl::StrAppendFormat(&page, "| `%s` | %s | %s | %s |\n",
                            absl::StrReplaceAll(Synopsis(row), {{"|", "\\|"}}), row.fallback,
                            absl::StrReplaceAll(Description(row), {{"|", "\\|"}}),
                            CommandNames(row.commands));
    }
  }
  return page;
}

}  // namespace kvsim::internal
