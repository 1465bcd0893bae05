// Finds the server in a pasted command line, and reads its flags.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/server_flags.h"
#include "settings/shell_words.h"

namespace kvsim::internal {
namespace {

struct ServerCall {
  bool is_sglang = false;
  ShellCommand arguments;
  std::vector<std::string> environment;  // NAME=VALUE
};

bool IsAssignment(const std::string& word) {
  const std::size_t end = word.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
  return end > 0 && end != std::string::npos && word[end] == '=';
}

bool IsServeCall(const std::string& program, const std::string& argument) {
  return (program == "vllm" || program == "sglang") && argument == "serve";
}

bool TakesScript(const std::string& flag) { return flag == "-c" || flag == "-lc"; }

bool IsServerModule(const std::string& word) {
  return word.starts_with("vllm.entrypoints.") || word == "dynamo.vllm" ||
         word == "sglang.launch_server" || word == "dynamo.sglang";
}

// Editors and chat programs turn the "--" of a flag into an en or em dash.
std::string WithPlainDashes(std::string_view text) {
  return absl::StrReplaceAll(std::string(text), {{" \u2013", " --"}, {" \u2014", " --"}});
}

// Finds `vllm serve`, a Python module or vLLM's container image, also within `bash -c '...'`.
std::optional<ServerCall> FindServer(std::string_view text, int depth = 0) {
  std::optional<ServerCall> image;
  std::vector<std::string> environment;
  for (const ShellCommand& words : SplitShellWords(text)) {
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::string program = word->substr(word->rfind('/') + 1);
      const bool serves = word + 1 != words.end() && IsServeCall(program, word[1]);
      if (serves || IsServerModule(*word)) {
        return ServerCall{absl::StrContains(program, "sglang"),
                          {word + (serves ? 2 : 1), words.end()},
                          environment};
      }
      if (IsAssignment(*word)) environment.push_back(*word);
      if (!image && program != *word && program.starts_with("vllm-openai")) {
        image = {.arguments = {word + 1, words.end()}, .environment = environment};
      }
      if (depth < 2 && word != words.begin() && TakesScript(word[-1])) {
        if (std::optional<ServerCall> inner = FindServer(*word, depth + 1)) return inner;
      }
    }
    if (!image && !words.empty() && words[0].starts_with("--"))
      return ServerCall{.arguments = words};
  }
  return image;
}

std::vector<ServerFlag> FlagsOf(const ServerCall& call) {
  std::vector<ServerFlag> flags = {{"model", {}, "--serve"}};
  for (const std::string& word : call.arguments) {
    if (word.size() < 2 || word[0] != '-' || ParseReal(word)) {
      // Only the model stands alone, so a second value may be that.
      const bool second =
          !flags.back().values.empty() && flags[0].values.empty() && absl::StrContains(word, '/');
      (second ? flags[0] : flags.back()).values.push_back(word);
      continue;
    }
    const std::size_t start = word[1] == '-' ? 2 : 1;
    const std::size_t equals = word.find('=');
    ServerFlag flag{word.substr(start, equals - start), {}, "--serve"};
    std::ranges::replace(flag.name, '_', '-');
    if (equals != std::string::npos) flag.values.push_back(word.substr(equals + 1));
    if (!flag.name.empty()) flags.push_back(std::move(flag));
  }
  if (flags[0].values.empty()) flags.erase(flags.begin());
  for (const std::string& assignment : call.environment) {
    const std::size_t equals = assignment.find('=');
    flags.push_back(
        {'$' + assignment.substr(0, equals), {assignment.substr(equals + 1)}, "--serve"});
  }
  return flags;
}

// --x '{"a": 1}' is the same as --x.a 1.
void AppendByKey(const ServerFlag& flag, std::vector<ServerFlag>& flags) {
  const auto only_top = [](int depth, auto /*event*/, auto& /*parsed*/) { return depth <= 1; };
  const bool braced = flag.values.size() == 1 && flag.values[0].starts_with('{');
  const Json object = braced ? Json::parse(flag.values[0], only_top, false) : Json();
  if (!object.is_object()) {
    flags.push_back(flag);
    return;
  }
  for (const auto& item : object.items()) {
    flags.push_back({flag.name + '.' + item.key(), {item.value().dump()}, flag.where});
    std::ranges::replace(flags.back().name, '_', '-');
  }
}

}  // namespace

Sweep ReadServeCommand(std::string_view text, bool ignore_unmodelled,
                       std::vector<std::string>& files) {
  const std::optional<ServerCall> call = FindServer(WithPlainDashes(text));
  if (!call) {
    Fail(
        "--serve takes a whole command line in quotes, with `vllm serve` or `sglang.launch_server` "
        "in it");
  }
  std::vector<ServerFlag> flags;
  for (const ServerFlag& flag : FlagsOf(*call)) {
    if (flag.name == "config" && !flag.values.empty()) {
      const std::vector<ServerFlag> stored = ReadYamlFlags(files.emplace_back(flag.values[0]));
      flags.insert(flags.begin(), stored.begin(), stored.end());
    } else {
      AppendByKey(flag, flags);
    }
  }
  if (call->is_sglang) AdaptSglangFlags(flags);
  Sweep sweep =
      TranslateFlags(call->is_sglang ? SglangDialect() : VllmDialect(), flags, ignore_unmodelled);
  if (call->is_sglang) sweep.fixed.Set("engine", "sglang");
  sweep.fixed.set_from_server();
  return sweep;
}

}  // namespace kvsim::internal
