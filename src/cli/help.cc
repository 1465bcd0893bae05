#include "cli/help.h"

#include "absl/strings/str_format.h"
#include "base/text_table.h"
#include "cli/arguments.h"
#include "settings/reference.h"

namespace kvsim::internal {
namespace {

std::string HelpEntry(const std::string& synopsis, std::string_view help) {
  constexpr int kColumn = 34;
  if (synopsis.size() + 4 > kColumn) {
    return absl::StrFormat("  %s\n%s", synopsis, Wrap(std::string(kColumn, ' '), help));
  }
  return Wrap(absl::StrFormat("  %-*s", kColumn - 2, synopsis), help);
}

}  // namespace

std::string Overview(std::string_view prefix) {
  TextTable table("ll");
  for (const Command& command : AllCommands()) {
    if (!command.name.starts_with(prefix)) continue;
    table.Add({std::string(command.name), std::string(command.summary)});
  }
  return absl::StrFormat(
      "kvsim replays request traces against a paged KV-cache allocator, and says where every byte "
      "went.\n\nUsage: kvsim COMMAND [FLAG...]\n\n%s\n"
      "kvsim COMMAND --help lists a command's flags, and kvsim --version prints the version.\n"
      "It exits with 1 if a condition is not met, and with 2 if it cannot use its flags, input or "
      "output.\n",
      table.ToString(2));
}

std::string Help(const Command& command) {
  std::string text = absl::StrFormat(
      "%s\nUsage:   kvsim %s %s%s[FLAG...]\nExample: %s\n\nOptions\n", Wrap("", command.summary),
      command.name, command.operands, command.operands.empty() ? "" : " ", command.example);
  for (const Option& option : OptionsOf(command)) {
    text += HelpEntry(absl::StrFormat("%s%s--%s %s", option.alias, option.alias.empty() ? "" : ", ",
                                      option.name, option.placeholder),
                      option.help);
  }
  for (const SettingArea& area : SettingAreas()) {
    std::string entries;
    for (const Setting& row : area.rows) {
      if (!(row.commands & command.settings)) continue;
      std::string help = Description(row);
      if (!row.fallback.empty()) absl::StrAppendFormat(&help, " [%s]", row.fallback);
      entries += HelpEntry(Synopsis(row), help);
    }
    if (!entries.empty()) absl::StrAppendFormat(&text, "\n%s\n%s", area.title, entries);
  }
  if (command.settings != 0) {
    text +=
        "\nDefaults are in brackets. N takes 32k (32,000) and 32K (32,768), SIZE 20GiB and 20GB.\n";
  }
  return text;
}

}  // namespace kvsim::internal
