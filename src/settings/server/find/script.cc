// Goes through a shell script, keeping its variables, and looks at each command that would run.
#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/server/find/launches.h"
#include "settings/shell/assignments.h"
#include "settings/shell/branches.h"
#include "settings/shell/functions.h"
#include "settings/sources.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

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
    if (findings_.servers.size() == known_) CallOthers({branches, Truth::kYes});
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
    constexpr std::size_t kCostOfByte = 4;
    constexpr std::size_t kCostOfCommand = 256;
    while (!text.empty()) {
      std::string_view written = text;
      std::optional<ShellFunction> function = TakeShellFunction(text);
      ShellCommand command = function ? ShellCommand() : TakeCommand(text);
      written.remove_suffix(text.size());
      findings_.Charge(kCostOfCommand + kCostOfByte * written.size());
      const Truth runs = branches.Enter(command);
      if (runs == Truth::kNo) continue;
      if (function) Define(std::move(*function));
      if (command.words.empty()) continue;
      // A return with a failure is mostly for a variable that the real environment has.
      const bool returns =
          command.words == Words{"return"} || command.words == Words{"return", "0"};
      if (returns && runs == Truth::kYes && calls_ > 0) return;
      // Only one pass of such a loop is followed, so what it makes of the arguments is not known.
      const bool parses_arguments =
          Trimmed(written).starts_with("while ") && Contains(written, "$#");
      if (parses_arguments && !variables_.arguments().empty()) variables_.ForgetArguments();
      Run(command, written, {branches, runs});
    }
  }

  void FollowWithin(std::string_view text, Site site) {
    constexpr int kDeepestCall = 16;
    if (++calls_ > kDeepestCall) Fail("its functions call each other over %d deep", kDeepestCall);
    ShellBranches branches(text, site.branches, site.runs);
    Follow(text, branches);
    --calls_;
  }

  // Functions may be called in a way that only running the script would show. One that calls
  // another is mostly written after it, so they are taken last first.
  void CallOthers(Site site) {
    for (std::size_t i = functions_.size(); i-- > 0;) {
      const auto later = std::ssize(findings_.servers);
      if (!called_.contains(functions_[i].name)) StartsByFunction({functions_[i].name}, site);
      const auto servers = findings_.servers.begin();
      std::rotate(servers + static_cast<std::ptrdiff_t>(known_), servers + later,
                  findings_.servers.end());
    }
  }

  void Define(ShellFunction function) {
    constexpr std::size_t kMostFunctions = 1000;
    std::erase_if(functions_, [&](const ShellFunction& old) { return old.name == function.name; });
    if (functions_.size() == kMostFunctions) Fail("it defines over %d functions", kMostFunctions);
    functions_.push_back(std::move(function));
  }

  // Returns whether the words are the call of a function, and that has started a server.
  bool StartsByFunction(const Words& words, Site site) {
    const auto name = std::ranges::find_if(
        words, [](auto& word) { return IsNoAssignment(word) && word != "time" && word != "!"; });
    if (name == words.end()) return false;
    const auto function = std::ranges::find(functions_, *name, &ShellFunction::name);
    if (function == functions_.end() || !running_.insert(*name).second) return false;
    called_.insert(*name);
    const std::int64_t launched = launches_.count();
    const std::string body = function->body;  // which may define others, and so move it

    variables_.BeginCall({name + 1, words.end()});
    // Assignments before the name hold only for the call.
    std::optional<decltype(Server::environment)> outside;
    for (auto entry = words.begin(); entry != name && !IsNoAssignment(*entry); ++entry) {
      findings_.Charge(around_);
      if (!outside) outside = around_.environment;
      const std::string variable(AssignedName(*entry));
      variables_.MakeLocal(variable);
      variables_.Set(variable, {entry->substr(entry->find('=') + 1)});
      AddToEnvironment(*entry, around_);
    }
    FollowWithin(body, site);
    variables_.EndCall();
    if (outside) around_.environment = std::move(*outside);
    running_.erase(*name);
    return launches_.count() > launched;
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
      if (variables_.Peek(name) != nullptr || name == "IFS") continue;
      variables_.Set(name, {word->substr(word->find('=') + 1)});
      is_needed = true;
    }
    return is_needed ? TakeShellCommand(again, variables_) : command;
  }

  void Run(const ShellCommand& command, std::string_view written, Site site) {
    const Words& words = command.words;
    if (command.input) {
      ReadDocument(*command.input, command.output);
    } else if (IsOneOf(words[0], "source .") && words.size() > 1) {
      Source(words[1], site);
    } else if (words[0] == "export" && std::ranges::count(words, kUnknownOutput) > 0) {
      ExportOutput(written);
    } else if (const auto names = RunAssignment(command, site.is_certain(), variables_)) {
      for (const std::string& name : *names) {
        // An engine's own variable on a line by itself has most likely lost its backslash.
        if (words[0] == "export" || around_.environment.contains(name) ||
            IsOneOf(name, "VLLM_* SGLANG_*")) {
          Export(name);
        }
      }
    } else if (!launches_.NoteStop(words) && !StartsByFunction(words, site) &&
               !IsOneOf(words[0], "echo printf log* pgrep grep [ [[ test")) {
      Start(words, site);
    }
  }

  void Export(const std::string& name) {
    if (const Words* value = variables_.Peek(name)) {
      AddToEnvironment(name + "=" + absl::StrJoin(*value, " "), around_);
    } else {
      around_.environment.erase(name);
    }
  }

  // export $(grep -v '^#' .env | xargs), in any of its spellings.
  void ExportOutput(std::string_view written) {
    Server file;
    for (const auto word : absl::StrSplit(ToAbsl(written), absl::ByAnyChar(" \t\n\"'<()|`"))) {
      const std::string path(word);
      if (IsOneOf(path, "*.env *.env.*")) ReadEnvironmentFile(path, file, findings_);
    }
    if (file.environment.empty())
      findings_.notes.emplace_back("the script exports variables that are not in its text");
    for (const auto& [name, value] : file.environment) {
      variables_.Set(name, {value});
      Export(name);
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
      if (words[0] == "eval" && !UnknownPartOf(absl::StrJoin(words, " ")).empty())
        findings_.notes.emplace_back(
            "the script evaluates a command that its text does not decide");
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
    launches_.Add(words, known, site.branches, is_certain);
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
  std::set<std::string> called_;
  Launches launches_{findings_};
};

}  // namespace

void FindInScript(std::string_view text, Server around, Findings& findings, int depth,
                  const Words& arguments) {
  if (depth > kDeepestScript) Fail("its scripts nest over %d deep", kDeepestScript);
  AddSlurmVariables(text, around, findings);
  ScriptReader(std::move(around), findings, depth).Read(text, arguments);
}

}  // namespace kvsim::internal
