#include "cli/arguments.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "cli/flags.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

// A way to write a flag.
struct Spelling {
  std::string_view name;
  std::string_view alias;
  std::string_view placeholder;  // empty for a switch
  bool negatable = false;
};

std::vector<Spelling> SpellingsOf(const Command& command) {
  std::vector<Spelling> spellings;
  for (const Option& option : OptionsOf(command)) {
    spellings.push_back({option.name, option.alias, option.placeholder});
  }
  for (const Setting& row : SettingRows()) {
    if (!(row.commands & command.settings)) continue;
    const bool is_switch = row.type == SettingType::kBool;
    spellings.push_back({row.name, row.alias, is_switch ? "" : "VALUE", is_switch});
  }
  return spellings;
}

bool IsTruthList(const std::string& word) {
  const std::vector<std::string> items = absl::StrSplit(absl::AsciiStrToLower(word), ',');
  return std::ranges::all_of(items, [](const std::string& item) {
    return item == "true" || item == "false" || item == "on" || item == "off" ||
           item == kAsIfNotGiven;
  });
}

}  // namespace

std::vector<Option> OptionsOf(const Command& command) {
  std::vector<Option> options(command.options.begin(), command.options.end());
  options.push_back({"json", "", "Print one JSON document in place of the report."});
  if (command.settings != 0) {
    options.push_back({"config", "FILE", "Settings in TOML, or vLLM's own YAML. Flags win."});
  }
  if (command.settings & (kForRun | kForSize | kForCurve)) {
    options.push_back(
        {"serve", "'COMMAND'", "A vllm serve or SGLang command line, as pasted. Flags win."});
  }
  return options;
}

void RefuseFlag(const Command& command, const std::string& flag) {
  std::vector<std::string> takers;
  const auto is_flag = [&](const Spelling& s) { return flag == absl::StrFormat("--%s", s.name); };
  for (const Command& other : AllCommands()) {
    if (std::ranges::any_of(SpellingsOf(other), is_flag)) takers.emplace_back(other.name);
  }
  if (!takers.empty()) {
    Fail("kvsim %s has no flag %s; it belongs to %s", command.name, flag,
         absl::StrJoin(takers, ", "));
  }
  std::vector<std::string> flags;
  for (const Spelling& spelling : SpellingsOf(command)) {
    flags.push_back(absl::StrFormat("--%s", spelling.name));
    if (!spelling.alias.empty()) flags.emplace_back(spelling.alias);
    if (spelling.negatable) flags.push_back(absl::StrFormat("--no-%s", spelling.name));
  }
  const std::string hint = DidYouMean(flag, flags);
  Fail("kvsim %s has no flag %s%s", command.name, flag, hint.empty() ? "; see --help" : hint);
}

// Rewrites each of vLLM's spellings as "--name" "value". Only the flags that occur are declared to
// the parser, whose set-up would otherwise cost more than a small run.
ParsedFlags ParseWords(const Command& command, std::span<const std::string> words) {
  const std::vector<Spelling> spellings = SpellingsOf(command);
  std::vector<std::string> plain;
  std::vector<Flag> used;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    if (word->size() < 2 || !word->starts_with('-')) {
      plain.push_back(*word);
      continue;
    }
    const std::size_t equals = word->find('=');
    std::string flag = word->substr(0, equals);
    std::ranges::replace(flag, '_', '-');
    const auto is = [&](std::string_view prefix, std::string_view name) {
      return flag.starts_with(prefix) && std::string_view(flag).substr(prefix.size()) == name;
    };
    const auto known = std::ranges::find_if(spellings, [&](const Spelling& s) {
      return is("--", s.name) || flag == s.alias || (s.negatable && is("--no-", s.name));
    });
    // What follows a blank may be a pasted command, with its secrets.
    if (known == spellings.end()) RefuseFlag(command, flag.substr(0, flag.find(' ')));
    const bool negated = is("--no-", known->name);
    const bool is_switch = known->placeholder.empty();
    const bool more = word + 1 != words.end();
    const bool truth_follows = known->negatable && !negated && more && IsTruthList(word[1]);
    plain.push_back(absl::StrFormat("--%s", known->name));
    if (equals != std::string::npos) {
      if (negated || (is_switch && !known->negatable)) Fail("%s takes no value", flag);
      plain.push_back(word->substr(equals + 1));
    } else if (is_switch && !truth_follows) {
      plain.emplace_back(negated ? "false" : "true");
    } else if (more && (!word[1].starts_with("--") || known->name == "serve")) {
      plain.push_back(*++word);
    } else {
      Fail("%s needs a value", flag);
    }
    if (std::ranges::count(used, known->name, &Flag::name) == 0) {
      used.push_back({std::string(known->name), known->placeholder.ends_with("...")});
    }
  }
  ParsedFlags parsed = ParseFlags(std::move(plain), used);
  if (word != words.end()) parsed.operands.insert(parsed.operands.end(), word + 1, words.end());
  return parsed;
}

}  // namespace kvsim::internal
