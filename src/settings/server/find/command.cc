// Whether one command starts a server, or a router.
#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

using WordSpan = std::span<const std::string>;

struct Launcher {
  std::string_view programs;
  std::string_view subcommand;
  ServerKind kind;
};

constexpr Launcher kLaunchers[] = {
    {"vllm *=vllm vllm.entrypoints.cli.main ${VLLM*}", "serve", ServerKind::kVllm},
    {"vllm.entrypoints.*api_server vllm.entrypoints.*grpc_server dynamo.vllm", "",
     ServerKind::kVllm},
    {"sglang *=sglang", "serve", ServerKind::kSglang},
    {"sglang.launch_server sglang_router.launch_server dynamo.sglang dynamo.sglang.*worker", "",
     ServerKind::kSglang},
};

// REQUIRES: `words` is not empty.
const Launcher* LauncherAt(WordSpan words) {
  const std::string program = LastPartOf(words[0]);
  if (!Contains(program, "vllm") && !Contains(program, "VLLM") && !Contains(program, "sglang")) {
    return nullptr;
  }
  const auto* found = std::ranges::find_if(kLaunchers, [&](const Launcher& launcher) {
    return IsOneOf(program, launcher.programs) &&
           (launcher.subcommand.empty() || (words.size() > 1 && words[1] == launcher.subcommand));
  });
  return found == std::end(kLaunchers) ? nullptr : found;
}

std::optional<std::string> ValueOfFlag(WordSpan words, const std::string& flag) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] == flag && i + 1 < words.size()) return words[i + 1];
    if (words[i].starts_with(flag + "=")) return words[i].substr(flag.size() + 1);
  }
  return std::nullopt;
}

bool NoteRouter(WordSpan words, Findings& findings) {
  if (words[0] == "dynamo.frontend") {
    findings.routing = ValueOfFlag(words, "--router-mode").value_or(findings.routing);
  } else if (words[0].starts_with("sglang_router.launch_")) {
    const std::string flag = words[0].ends_with("router") ? "--policy" : "--router-policy";
    findings.routing = ValueOfFlag(words, flag).value_or("cache_aware");
    findings.used_names.insert(flag);
  } else {
    return false;
  }
  return true;
}

// The script that words[at] is or names, as in `bash -c SCRIPT` or `bash FILE`.
const std::string* ScriptAt(const Words& words, std::size_t at, const PastedFiles& files) {
  const std::string_view before = at > 0 ? std::string_view(words[at - 1]) : "";
  const bool follows_c = before.size() <= 5 && before.starts_with('-') && before.ends_with('c') &&
                         !before.starts_with("--");
  if (follows_c || IsOneOf(before, "eval --wrap --command")) {
    return Contains(words[at], ' ') ? &words[at] : files.Held(words[at]);
  }
  if (IsOneOf(words[0], "tmux ssh pdsh") && Contains(words[at], ' ') &&
      IsOneOf(words[at], "*vllm* *sglang*"))
    return &words[at];
  // A patch may give the script, and leave the shell to its base.
  if (words.size() == 1 && Contains(words[0], " --")) return words.data();
  return at == 0 || before.ends_with("sh") || before == "exec" ? files.Held(words[at]) : nullptr;
}

// The script may replace the file that it is read from, so it is copied.
bool StartsInScript(std::string_view script, WordSpan arguments, Server around, Findings& findings,
                    int depth) {
  for (const std::string& word : arguments) findings.Charge(sizeof(std::string) + word.size());
  const std::size_t known = findings.servers.size();
  FindInScript(std::string(script), std::move(around), findings, depth,
               {arguments.begin(), arguments.end()});
  return findings.servers.size() > known;
}

bool IsDockerRun(WordSpan words) {
  return words.size() > 1 && words[1] == "run" &&
         IsOneOf(LastPartOf(words[0]), "docker podman nerdctl nvidia-docker");
}

// A value may end in '=' too, so what follows a long flag is not taken for a variable.
bool SetsVariable(const Words& words, std::size_t at) {
  const bool is_value = at > 0 && words[at - 1].starts_with("--") && words[at - 1] != "--env";
  return !AssignedName(words[at]).empty() && !is_value;
}

bool OpensWithFlag(const Words& words) { return !words.empty() && words[0].starts_with("--"); }

}  // namespace

bool FindInCommand(const Words& words, const Server& around, Findings& findings, int depth) {
  if (OpensWithFlag(words) && around.package.empty() && depth == 0 && findings.servers.empty()) {
    findings.Add(around.Running(EngineOfFlags(words).value_or(ServerKind::kVllm), words));
    return true;
  }
  Words assignments;
  std::string image = around.package;
  const auto surroundings = [&] {
    Server server = around;
    findings.Charge(server);
    server.package = image;
    for (const std::string& entry : assignments) AddToEnvironment(entry, server);
    return server;
  };
  for (std::size_t at = 0; at < words.size(); ++at) {
    const WordSpan rest = std::span(words).subspan(at);
    if (const Launcher* launcher = LauncherAt(rest)) {
      const WordSpan arguments = rest.subspan(launcher->subcommand.empty() ? 1 : 2);
      if (std::ranges::count(arguments, "--help") > 0) return false;
      NoteRouter(rest, findings);
      findings.Add(surroundings().Running(launcher->kind, {arguments.begin(), arguments.end()}));
      return true;
    }
    if (NoteRouter(rest, findings)) return false;
    if (IsDockerRun(rest) && depth < kDeepestScript) {
      return FindInDockerRun({rest.begin() + 2, rest.end()}, surroundings(), findings, depth + 1);
    }
    if (const std::string* script = ScriptAt(words, at, findings.files)) {
      // The first word after `sh -c SCRIPT` is the script's own name.
      const std::size_t first = std::min<std::size_t>(script == &words[at] ? 2 : 1, rest.size());
      if (StartsInScript(*script, rest.subspan(first), surroundings(), findings, depth + 1))
        return true;
    }
    // Pyxis and Apptainer run the rest of the command in an image.
    if (IsOneOf(rest[0], "--container-image=* docker://*"))
      image = rest[0].substr(rest[0].find_first_of("=/") + 1);
    if (SetsVariable(words, at)) assignments.push_back(rest[0]);
  }
  return false;
}

}  // namespace kvsim::internal
