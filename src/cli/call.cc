#include "cli/call.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "kvsim/setting_sources.h"
#include "settings/rows.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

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
  if (sweep.fixed.Has(kSetting.model)) models.push_back(sweep.fixed.Get(kSetting.model));
  for (const Sweep::Axis& axis : sweep.axes) {
    if (axis.name == "model") models = axis.values;
  }
  for (const std::string& model : models) {
    if (std::error_code error; std::filesystem::is_fifo(model, error)) {
      Fail("%s: kvsim %s may read the model more than once; give a file, not a pipe", model,
           command.name);
    }
  }
}

void ReadArguments(const Command& command, ParsedFlags parsed, Invocation& call) {
  CheckOperands(command, parsed);
  call.operands = std::move(parsed.operands);

  const std::vector<Option> options = OptionsOf(command);
  Sweep flags;
  for (Flag& flag : parsed.flags) {
    if (std::ranges::count(options, flag.name, &Option::name) > 0) {
      call.options[flag.name] = std::move(flag.values);
    } else if (const Setting* row = FindSetting(flag.name);
               !row || !(row->commands & command.settings)) {
      RefuseFlag(command, "--" + flag.name);
    } else if (command.takes_lists) {
      flags.Set(flag.name, flag.values);
    } else if (row->path) {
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
    Fail("kvsim %s takes one value of --%s; kvsim compare and fit take lists", command.name,
         sweep.axes[0].name);
  }
  for (const std::string& operand : call.operands) call.outputs.Protect(operand);
  ProtectSettingPaths(sweep, call.outputs);
  if (command.name != "run" && command.name != "size") RefusePipedModel(command, sweep);
  call.settings = std::move(sweep.fixed);
  call.axes = std::move(sweep.axes);
}

}  // namespace

Reply Call(const Command& command, ParsedFlags arguments, const Embedder& embedder) {
  Invocation call{.embedder = embedder};
  ReadArguments(command, std::move(arguments), call);
  call.reply.status = command.run(call);
  call.outputs.Commit();
  return std::move(call.reply);
}

}  // namespace kvsim::internal
