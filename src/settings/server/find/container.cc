// Containers, however they are started.
#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/sources.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

bool IsDockerSwitch(const std::string& word) {
  if (!word.starts_with("--")) return word.find_first_not_of("-ditPq") == std::string::npos;
  return IsOneOf(word,
                 "--rm --detach --interactive --tty --init --privileged --read-only --replace "
                 "--publish-all --no-healthcheck --oom-kill-disable --quiet --sig-proxy");
}

// Without an entry point of the user's, are these the arguments of an engine image's own?
bool AreServerArguments(const Words& arguments, std::string_view image) {
  if (arguments.empty() || IsOneOf(image, "*router* *sidecar* *bench*")) return false;
  const std::string& first = arguments[0];
  if (first.starts_with('-')) return first != "-c" && first != "-m";
  return IsOneOf(image, "*vllm-openai*") && !first.ends_with(".sh") && !first.ends_with(".py") &&
         !IsOneOf(LastPartOf(first), "sh bash python* sleep tail ray vllm bench");
}

}  // namespace

std::optional<ServerKind> EngineOfPackage(std::string_view package) {
  const std::string name = absl::AsciiStrToLower(ToAbsl(package));
  if (Contains(name, "://") || name.starts_with('/')) return std::nullopt;
  if (Contains(name, "sglang")) return ServerKind::kSglang;
  if (Contains(name, "vllm") || Contains(name, "llm-d")) return ServerKind::kVllm;
  return std::nullopt;
}

std::optional<ServerKind> EngineOfFlags(const Words& words) {
  const auto has = [&](std::string_view flags) {
    return std::ranges::any_of(words, [&](const std::string& word) {
      return word.starts_with("--") && IsOneOf(word, flags);
    });
  };
  if (has("--model-path* --mem-fraction-static* --tp-size*")) return ServerKind::kSglang;
  if (has("--max*model*len* --gpu*memory*utilization* --tensor*parallel*size* --max*num*seqs*")) {
    return ServerKind::kVllm;
  }
  return std::nullopt;
}

void AddToEnvironment(std::string_view entry, Server& server) {
  constexpr std::size_t kMostVariables = 1000;
  const std::size_t equals = entry.find('=');
  const std::string name(Trimmed(entry.substr(0, equals)));
  if (equals == std::string_view::npos) {
    server.environment.emplace(name, absl::StrFormat("${%s}", name));
  } else {
    server.environment[name] = entry.substr(equals + 1);
  }
  if (server.environment.size() > kMostVariables) Fail("it sets over %d variables", kMostVariables);
}

void AddMount(std::string_view entry, Server& server) {
  const std::vector<std::string_view> parts = SplitAt(':', entry);
  if (parts.size() >= 2) server.mounts.emplace_back(parts[1], parts[0]);
}

bool ReadEnvironmentFile(const std::string& path, Server& server, Findings& findings) {
  const std::optional<std::string> text = findings.files.Read(path, kMaxConfigBytes);
  if (!text) return false;
  findings.Charge(text->size());
  for (std::string_view line : SplitAt('\n', *text)) {
    line = Trimmed(line);
    if (line.starts_with("export ")) line = Trimmed(line.substr(line.find(' ')));
    const std::string_view name = AssignedName(line);
    if (name.empty()) continue;
    std::string_view value = line.substr(line.find('=') + 1);
    const bool quoted = !value.empty() && Contains("\"'", value[0]);
    value = quoted ? value.substr(1, value.rfind(value[0]) - 1) : value.substr(0, value.find(" #"));
    AddToEnvironment(absl::StrFormat("%s=%s", name, Trimmed(value)), server);
  }
  return true;
}

void AddEnvironmentFile(const std::string& path, Server& server, Findings& findings) {
  if (!ReadEnvironmentFile(path, server, findings)) {
    findings.notes.emplace_back("a file of environment variables is not here, and was not read");
  }
}

bool FindInContainer(const Words& entry_point, const Words& arguments, const Server& around,
                     Findings& findings, int depth) {
  Words words = entry_point;
  words.insert(words.end(), arguments.begin(), arguments.end());
  if (words.empty()) return false;
  if (!words[0].starts_with("--") && FindInCommand(words, around, findings, depth)) return true;

  // A script of the image's own may pass its arguments on.
  const bool passes_on = entry_point.empty() || entry_point[0].starts_with("--") ||
                         (entry_point.size() == 1 && entry_point[0].ends_with(".sh"));
  if (!entry_point.empty() && !entry_point[0].starts_with("--")) words = arguments;
  if (!words.empty() && words[0] == "serve") words.erase(words.begin());
  const std::optional<ServerKind> by_flags = EngineOfFlags(words);
  const std::optional<ServerKind> kind = by_flags ? by_flags : EngineOfPackage(around.package);
  const bool opens_with_model = by_flags && words.size() > 1 && Contains(words[0], '/') &&
                                words[1].starts_with("--") && !words[0].ends_with(".sh");
  if (!passes_on || !kind || !(opens_with_model || AreServerArguments(words, around.package))) {
    return false;
  }
  findings.Add(around.Running(*kind, std::move(words)));
  return true;
}

bool FindInDockerRun(const Words& words, Server around, Findings& findings, int depth) {
  const auto outside = std::exchange(around.environment, {});
  Words entry_point;
  auto word = words.begin();
  for (; word != words.end(); ++word) {
    const std::string unknown = UnknownPartOf(*word);
    const bool may_be_flags = word->starts_with('$') &&
                              !IsOneOf(unknown, "*IMAGE* *IMG* *image*") && !Contains(*word, '/');
    if (may_be_flags || (word->starts_with('-') && IsDockerSwitch(*word))) continue;
    if (!word->starts_with('-')) break;
    const std::size_t equals = word->find('=');
    const std::string flag = word->substr(0, equals);
    if (equals == std::string::npos && ++word == words.end()) return false;
    const std::string value = word->substr(equals + 1);
    if (flag == "-e" || flag == "--env") {
      const auto passed = outside.find(value);
      AddToEnvironment(passed == outside.end() ? value : value + "=" + passed->second, around);
    }
    if (flag == "--env-file") AddEnvironmentFile(value, around, findings);
    if (flag == "-v" || flag == "--volume") AddMount(value, around);
    if (flag == "--entrypoint") entry_point = SplitWords(value);
  }
  if (word == words.end()) return false;
  around.package = *word;
  // Where a switch was not known for one, the command is still found among all the words.
  return FindInContainer(entry_point, {word + 1, words.end()}, around, findings, depth) ||
         (!EngineOfPackage(*word) && FindInCommand({word, words.end()}, around, findings, depth));
}

}  // namespace kvsim::internal
