// Goes through a shell script, keeping its variables, and looks at each command that would run.
#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/shell/branches.h"
#include "settings/shell/functions.h"
#include "settings/sources.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

bool IsNoAssignment(const std::string& word) { return AssignedName(word).empty(); }

class ScriptReader {
 public:
  ScriptReader(Server around, Findings& findings, int depth)
      : around_(std::move(around)),
        findings_(findings),
        depth_(depth),
        known_(findings.servers.size()) {
    for (const auto& [name, value] : around_.environment) variables_.Set(name, {value});
  }

  void Read(std::string_view text, const Words& arguments) {
    variables_.SetArguments(arguments);
    ShellBranches branches(text, variables_);
    Follow(text, branches);
    const bool drops_flags = !variables_.used().contains("@") && EngineOfFlags(arguments);
    // A function may be called in a way that only running the script would show. One that calls
    // another is mostly written after it.
    for (std::size_t i = functions_.size(); i-- > 0 && findings_.servers.size() == known_;)
      Call(functions_[i].body, {}, {branches, Truth::kYes});
    if (drops_flags && findings_.servers.size() > known_) {
      findings_.notes.emplace_back(
          "flags are given to a script that never reads \"$@\", so they do not reach its server");
    }
    findings_.used_names.insert(variables_.used().begin(), variables_.used().end());
  }

 private:
  // Where a command stands.
  struct Site {
    const ShellBranches& branches;
    Truth runs;

    bool is_certain() const { return runs == Truth::kYes; }
  };

  // `branches` winds `text` back.
  void Follow(std::string_view& text, ShellBranches& branches) {
    // Against the cost of copying a byte.
    constexpr std::size_t kCostOfByte = 16;
    constexpr std::size_t kCostOfCommand = 256;
    while (!text.empty()) {
      const std::size_t left = text.size();
      std::optional<ShellFunction> function = TakeShellFunction(text);
      ShellCommand command = function ? ShellCommand() : TakeCommand(text);
      findings_.Charge(kCostOfCommand + kCostOfByte * (left - text.size()));
      if (function) Define(std::move(*function));
      const Truth runs = branches.Enter(command);
      if (runs != Truth::kNo && !command.words.empty()) Run(command, {branches, runs});
    }
  }

  void FollowWithin(std::string_view text, Site site) {
    constexpr int kDeepestCall = 16;
    if (++calls_ > kDeepestCall) Fail("its functions call each other over %d deep", kDeepestCall);
    ShellBranches branches(text, site.branches, site.runs);
    Follow(text, branches);
    --calls_;
  }

  void Define(ShellFunction function) {
    constexpr std::size_t kMostFunctions = 1000;
    std::erase_if(functions_, [&](const ShellFunction& old) { return old.name == function.name; });
    if (functions_.size() == kMostFunctions) Fail("it defines over %d functions", kMostFunctions);
    functions_.push_back(std::move(function));
  }

  // Returns whether the words are the call of a function, and that has started a server.
  bool StartsByFunction(const Words& words, Site site) {
    const auto name = std::ranges::find_if(words, IsNoAssignment);
    const auto function = std::ranges::find(functions_, *name, &ShellFunction::name);
    if (function == functions_.end() || !running_.insert(*name).second) return false;
    const std::size_t known = findings_.servers.size();
    // Assignments before the name hold only for the call.
    const Words assignments(words.begin(), name);
    if (!assignments.empty()) findings_.Charge(around_);
    const auto outside = assignments.empty() ? std::nullopt : std::optional(around_.environment);
    for (const std::string& entry : assignments) {
      variables_.Set(std::string(AssignedName(entry)), {entry.substr(entry.find('=') + 1)});
      AddToEnvironment(entry, around_);
    }
    Call(function->body, {name + 1, words.end()}, site);
    if (outside) around_.environment = *outside;
    running_.erase(*name);
    return findings_.servers.size() > known;
  }

  // The body may define functions, and so move the original.
  void Call(std::string body, Words arguments, Site site) {  // NOLINT(*-unnecessary-value-param)
    Words outer = *variables_.Peek("@");
    variables_.SetArguments(std::move(arguments));
    FollowWithin(body, site);
    variables_.SetArguments(std::move(outer));
  }

  // Lines that a lost newline has joined read as "A=1 vllm serve $A", so A is set for that command.
  ShellCommand TakeCommand(std::string_view& text) {
    std::string_view again = text;
    ShellCommand command = TakeShellCommand(text, variables_);
    const Words& words = command.words;
    const auto program = std::ranges::find_if(words, IsNoAssignment);
    if (program == words.end() || words[0].ends_with("=(")) return command;
    bool is_needed = false;
    for (auto word = words.begin(); word != program; ++word) {
      const std::string name(AssignedName(*word));
      if (variables_.Peek(name) != nullptr) continue;
      variables_.Set(name, {word->substr(word->find('=') + 1)});
      is_needed = true;
    }
    return is_needed ? TakeShellCommand(again, variables_) : command;
  }

  void Run(const ShellCommand& command, Site site) {
    const Words& words = command.words;
    if (command.input) {
      ReadDocument(*command.input, command.output);
    } else if (IsOneOf(words[0], "source .") && words.size() > 1) {
      Source(words[1], site);
    } else if (words[0] == "shift" || (words[0] == "set" && words.size() > 1 && words[1] == "--")) {
      ChangeArguments(words, site.is_certain());
    } else if (IsOneOf(words[0], "export local declare readonly typeset") || OnlyAssigns(words)) {
      Assign(words, site.is_certain());
    } else if (!StartsByFunction(words, site) &&
               !IsOneOf(words[0], "echo printf log* pkill pgrep grep [ [[ test")) {
      Start(words, site);
    }
  }

  // Supervisor's "command=/usr/bin/vllm serve" has words after it.
  static bool OnlyAssigns(const Words& words) {
    return words[0].ends_with("=(") || std::ranges::none_of(words, IsNoAssignment);
  }

  void ChangeArguments(const Words& words, bool is_certain) {
    Words arguments = *variables_.Peek("@");
    if (words[0] == "set") {
      arguments.assign(words.begin() + 2, words.end());
    } else if (arguments.empty()) {
      return;
    } else {
      const std::int64_t count = words.size() > 1 ? ParseCount(words[1]).value_or(-1) : 1;
      is_certain = is_certain && count >= 0;
      arguments.erase(arguments.begin(), arguments.begin() + std::clamp<std::int64_t>(
                                                                 count, 0, std::ssize(arguments)));
    }
    variables_.SetArguments(is_certain ? std::move(arguments) : Words{"${ARGUMENTS}"});
  }

  void Assign(const Words& words, bool is_certain) {
    const bool exports = words[0] == "export";
    for (auto word = words.begin(); word != words.end(); ++word) {
      const std::string name(AssignedName(*word));
      if (name.empty()) {
        if (exports) Export(*word);
        continue;
      }
      const bool is_array = word->ends_with("=(");
      Words value =
          is_array ? Words(word + 1, words.end()) : Words{word->substr(word->find('=') + 1)};
      if (!is_certain) value = {absl::StrFormat("%s${%s}", is_array ? "" : " ", name)};
      if ((*word)[name.size()] == '+') value = Appended(name, std::move(value), is_array);
      variables_.Set(name, std::move(value));
      // An engine's own variable on a line by itself has most likely lost its backslash.
      if (exports || around_.environment.contains(name) || IsOneOf(name, "VLLM_* SGLANG_*")) {
        Export(name);
      }
      if (is_array) return;
    }
  }

  Words Appended(const std::string& name, Words more, bool is_array) {
    const Words* old = variables_.Expand(name);
    if (old != nullptr) more.insert(more.begin(), old->begin(), old->end());
    return is_array ? more : Words{absl::StrJoin(more, "")};
  }

  void Export(const std::string& name) {
    if (const Words* value = variables_.Peek(name)) {
      AddToEnvironment(name + "=" + absl::StrJoin(*value, " "), around_);
    }
  }

  void Source(const std::string& path, Site site) {
    constexpr int kMostSourced = 8;
    if (!IsOneOf(path, "*.sh *env *.conf") || ++sourced_ > kMostSourced) return;
    if (const auto text = findings_.files.Read(path, kMaxConfigBytes)) {
      FollowWithin(*text, site);
    } else {
      findings_.notes.emplace_back("a file that the script sources is not here, and was not read");
    }
  }

  void ReadDocument(const std::string& text, const std::string& file) {
    if (!file.empty()) findings_.files.Hold(file, text);
    if (depth_ > 0) return;
    if (IsUnitFile(text)) {
      FindInUnitFile(text, findings_, depth_ + 1);
    } else if (!IsManifest(text)) {
      if (file.empty() && Contains(text, "--") && !Contains(text, "sage:")) {
        FindInScript(text, around_, findings_, depth_ + 1);
      }
    } else if (IsOneOf(text, "*kind*spec* *services:* *servingEngineSpec:* *modelArtifacts:*")) {
      FindInManifest(text, "the here-document", findings_);
    }
  }

  void Start(const Words& words, Site site) {
    const bool is_certain = site.is_certain();
    const std::size_t known = findings_.servers.size();
    if (!FindInCommand(words, around_, findings_, depth_)) {
      // A recipe may install an engine, or open a shell in its image, and then start it.
      for (const std::string& word : words) {
        const bool is_pin = IsOneOf(word, "vllm==* vllm[[]*==* sglang==* sglang[[]*==*");
        const bool is_image = Contains(word, ':') && !Contains(word, "==") && EngineOfPackage(word);
        if (is_pin || is_image) around_.package = word;
        if (is_pin && !is_certain) {
          findings_.notes.emplace_back(
              "the release is that of an install that may not run; --engine-version names another");
        }
      }
      return;
    }
    // The very same command, on the same port, starts a server again and not another beside it.
    const bool restarts =
        site.branches.in_list() && !started_.emplace(words, around_.environment).second;
    if (restarts) findings_.servers.resize(known);
    for (std::size_t i = known; i < findings_.servers.size(); ++i) {
      findings_.servers[i].is_alternative = findings_.servers[i].is_alternative || !is_certain;
    }
    if (started_.size() > 1 && !restarts)
      findings_.notes.emplace_back("the servers that a loop starts are taken to run side by side");
    if (site.branches.in_other_loop()) {
      findings_.notes.emplace_back("a server that starts in a loop counts once; see --replicas");
    }
    if (words[0] == "srun") {
      findings_.notes.emplace_back(
          "srun starts the server once for each task, and it counts once; see --replicas");
    }
  }

  Server around_;
  Findings& findings_;
  int depth_;
  std::size_t known_;  // the servers that were found before this script
  int sourced_ = 0;
  int calls_ = 0;  // that are under way
  ShellVariables variables_;
  std::vector<ShellFunction> functions_;
  std::set<std::string> running_;  // a function's call of itself is not followed
  std::set<std::pair<Words, decltype(Server::environment)>> started_;  // in lists
};

}  // namespace

void FindInScript(std::string_view text, Server around, Findings& findings, int depth,
                  const Words& arguments) {
  if (depth > kDeepestScript) Fail("its scripts nest over %d deep", kDeepestScript);
  ScriptReader(std::move(around), findings, depth).Read(text, arguments);
}

}  // namespace kvsim::internal
