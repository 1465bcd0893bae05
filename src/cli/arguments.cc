#include "cli/arguments.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/flags.h"
#include "kvsim/setting_sources.h"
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

[[noreturn]] void RefuseFlag(const Command& command, const std::string& flag) {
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

bool IsTruthList(const std::string& word) {
  const std::vector<std::string> items = absl::StrSplit(absl::AsciiStrToLower(word), ',');
  return std::ranges::all_of(items, [](const std::string& item) {
    return item == "true" || item == "false" || item == "on" || item == "off" ||
           item == kAsIfNotGiven;
  });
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
    if (known == spellings.end()) RefuseFlag(command, flag);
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

void CheckOperands(const Command& command, const ParsedFlags& parsed) {
  const std::vector<std::string>& operands = parsed.operands;
  const std::size_t least = command.operands.empty() ? 0 : 1;
  if (operands.size() < least) {
    const bool swallowed = std::ranges::count(parsed.flags, "require", &Flag::name) > 0;
    Fail("kvsim %s needs %s%s, as in: %s", command.name, command.operands,
         swallowed ? " before --require" : "", command.example);
  }
  if (operands.size() > least && !command.operands.ends_with("...")) {
    Fail("kvsim %s did not expect \"%s\"; see --help", command.name, operands[least]);
  }
}

// "--capacity 1GiB --capacity 2GiB" is "--capacity 1GiB,2GiB", and is recorded so.
void JoinCommaLists(const std::vector<Option>& options, Invocation& call) {
  for (const Option& option : options) {
    const auto given = call.options.find(option.name);
    if (given == call.options.end() || !Contains(option.placeholder, ',')) continue;
    given->second = {absl::StrJoin(given->second, ",")};
  }
}

// Of a model's folder only its JSON files are read, and results may well be kept beside them.
void ProtectSettingPaths(const Sweep& sweep, Outputs& outputs) {
  const auto protect = [&](const std::string& name, const std::string& path) {
    if (!SettingNamed(name).path) return;
    std::error_code error;
    if (std::filesystem::is_directory(path, error)) {
      outputs.Protect(path + "/config.json");
      outputs.Protect(path + "/model.safetensors.index.json");
    } else {
      outputs.Protect(path);
      outputs.Protect(path.substr(0, path.rfind(':')));
    }
  };
  for (const std::string& name : sweep.fixed.Given()) protect(name, sweep.fixed.ToText(name));
  for (const Sweep::Axis& axis : sweep.axes) {
    for (const std::string& value : axis.values) protect(axis.name, value);
  }
}

// A second reading of a pipe would find nothing, or wait for ever.
void RefusePipedModel(const Command& command, const Sweep& sweep) {
  std::vector<std::string> models;
  if (sweep.fixed.Has("model")) models.push_back(sweep.fixed.Text("model"));
  for (const Sweep::Axis& axis : sweep.axes) {
    if (axis.name == "model") models = axis.values;
  }
  for (const std::string& model : models) {
    if (std::error_code error; std::filesystem::is_fifo(model, error)) {
      Fail("%s: kvsim %s reads the model for each run; give a file, not a pipe", model,
           command.name);
    }
  }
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

void ReadArguments(const Command& command, std::span<const std::string> words, Invocation& call) {
  ParsedFlags parsed = ParseWords(command, words);
  CheckOperands(command, parsed);
  call.operands = std::move(parsed.operands);

  const std::vector<Option> options = OptionsOf(command);
  Sweep flags;
  for (Flag& flag : parsed.flags) {
    if (std::ranges::count(options, flag.name, &Option::name) > 0) {
      call.options[flag.name] = std::move(flag.values);
    } else if (command.takes_lists) {
      flags.Set(flag.name, flag.values);
    } else if (SettingNamed(flag.name).path) {
      flags.fixed.Set(flag.name, flag.values.back());
    } else {
      flags.Set(flag.name, {flag.values.back()});
    }
  }
  for (const Option& option : options) {
    if (option.recorded) call.recorded.emplace_back(option.name);
  }
  auto [sweep, files, stored_options] = ResolveSettings(
      {call.Values("config"), call.Value("serve"), std::move(flags), call.recorded});
  call.options.insert(stored_options.begin(), stored_options.end());  // where no flag gave one
  JoinCommaLists(options, call);
  for (const std::string& file : files) call.outputs.Protect(file);
  if (!command.takes_lists && !sweep.axes.empty()) {
    Fail("kvsim %s takes one value of --%s; kvsim compare takes a list", command.name,
         sweep.axes[0].name);
  }
  for (const std::string& operand : call.operands) call.outputs.Protect(operand);
  ProtectSettingPaths(sweep, call.outputs);
  if (command.name != "run" && command.name != "size") RefusePipedModel(command, sweep);
  call.settings = std::move(sweep.fixed);
  call.axes = std::move(sweep.axes);
}

}  // namespace kvsim::internal
