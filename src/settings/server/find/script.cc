// Goes through a shell script, keeping its variables, and looks at each command that would run.
#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/shell/branches.h"
#include "settings/sources.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

class ScriptReader {
 public:
  ScriptReader(Server around, Findings& findings, int depth)
      : around_(std::move(around)), findings_(findings), depth_(depth) {
    for (const auto& [name, value] : around_.environment) variables_.Set(name, {value});
  }

  void Read(std::string_view text) {
    while (!text.empty()) {
      ShellCommand command = TakeCommand(text);
      const Truth runs = branches_.Enter(command);
      if (runs != Truth::kNo && !command.words.empty()) Run(command, runs == Truth::kYes);
    }
  }

 private:
  // Lines that a lost newline has joined read as "A=1 vllm serve $A", so A is set for that command.
  ShellCommand TakeCommand(std::string_view& text) {
    std::string_view again = text;
    ShellCommand command = TakeShellCommand(text, variables_);
    const Words& words = command.words;
    const auto program =
        std::ranges::find_if(words, [](auto& w) { return AssignedName(w).empty(); });
    if (program == words.end() || words[0].ends_with("=(")) return command;
    bool is_needed = false;
    for (auto word = words.begin(); word != program; ++word) {
      const std::string name(AssignedName(*word));
      if (variables_.Expand(name) != nullptr) continue;
      variables_.Set(name, {word->substr(word->find('=') + 1)});
      is_needed = true;
    }
    return is_needed ? TakeShellCommand(again, variables_) : command;
  }

  void Run(const ShellCommand& command, bool is_certain) {
    const Words& words = command.words;
    if (command.input) {
      ReadDocument(*command.input, command.output);
    } else if (IsOneOf(words[0], "source .") && words.size() > 1) {
      Source(words[1]);
    } else if (IsOneOf(words[0], "export local declare readonly typeset") || OnlyAssigns(words)) {
      Assign(words, is_certain);
    } else if (!IsOneOf(words[0], "echo printf log* pkill pgrep grep [ [[ test")) {
      Start(words, is_certain);
    }
  }

  // A service file's "ExecStart=/usr/bin/vllm serve" has words after it.
  static bool OnlyAssigns(const Words& words) {
    return words[0].ends_with("=(") ||
           std::ranges::none_of(words, [](auto& word) { return AssignedName(word).empty(); });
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
      if (name == "Environment" && !value.empty()) AddToEnvironment(value[0], around_);  // systemd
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
    if (const Words* value = variables_.Expand(name)) {
      AddToEnvironment(name + "=" + absl::StrJoin(*value, " "), around_);
    }
  }

  void Source(const std::string& path) {
    constexpr int kMostSourced = 8;
    if (!IsOneOf(path, "*.sh *env *.conf") || ++sourced_ > kMostSourced) return;
    if (const auto text = findings_.files.Read(path, kMaxConfigBytes)) {
      Read(*text);
    } else {
      findings_.notes.emplace_back("a file that the script sources is not here, and was not read");
    }
  }

  void ReadDocument(const std::string& text, const std::string& file) {
    if (!file.empty()) findings_.files.Hold(file, text);
    if (depth_ > 0) return;
    if (!IsManifest(text)) {
      if (file.empty() && Contains(text, "--") && !Contains(text, "sage:")) {
        FindInScript(text, around_, findings_, depth_ + 1);
      }
    } else if (IsOneOf(text, "*kind*spec* *services:* *servingEngineSpec:* *modelArtifacts:*")) {
      FindInManifest(text, "the here-document", findings_);
    }
  }

  void Start(const Words& words, bool is_certain) {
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
    for (std::size_t i = known; i < findings_.servers.size(); ++i) {
      findings_.servers[i].is_alternative = findings_.servers[i].is_alternative || !is_certain;
    }
    if (branches_.in_loop()) {
      findings_.notes.emplace_back("a server that starts in a loop counts once; see --replicas");
    }
  }

  Server around_;
  Findings& findings_;
  int depth_;
  int sourced_ = 0;
  ShellVariables variables_;
  ShellBranches branches_;
};

}  // namespace

void FindInScript(std::string_view text, Server around, Findings& findings, int depth) {
  if (depth > kDeepestScript) Fail("its scripts nest over %d deep", kDeepestScript);
  findings.Charge(text.size());
  ScriptReader(std::move(around), findings, depth).Read(text);
}

}  // namespace kvsim::internal
