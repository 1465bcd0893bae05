#include "settings/shell/assignments.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/quantity.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

Words Appended(const Words* old, Words more, bool is_array) {
  if (old != nullptr) more.insert(more.begin(), old->begin(), old->end());
  return is_array ? more : Words{absl::StrJoin(more, "")};
}

Words AssignValues(const Words& words, bool is_certain, ShellVariables& variables) {
  Words names;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name(AssignedName(*word));
    if (name.empty()) {
      if (word == words.begin()) continue;
      if (words[0] == "export") names.push_back(*word);
      if (words[0] == "local" && *word != "@") variables.MakeLocal(*word);
      continue;
    }
    if (words[0] == "local") variables.MakeLocal(name);
    const bool is_array = word->ends_with("=(");
    Words value =
        is_array ? Words(word + 1, words.end()) : Words{word->substr(word->find('=') + 1)};
    if (!is_certain) value = {absl::StrFormat("%s${%s}", is_array ? "" : " ", name)};
    if ((*word)[name.size()] == '+')
      value = Appended(variables.Peek(name), std::move(value), is_array);
    variables.Set(name, std::move(value));
    names.push_back(name);
    if (is_array) break;
  }
  return names;
}

void ChangeArguments(const Words& words, bool is_certain, ShellVariables& variables) {
  Words arguments = *variables.Peek("@");
  if (words[0] == "set") {
    arguments.assign(words.begin() + 2, words.end());
  } else if (arguments.empty()) {
    return;
  } else {
    const std::int64_t count = words.size() > 1 ? ParseCount(words[1]).value_or(-1) : 1;
    is_certain = is_certain && count >= 0;
    const auto dropped = std::clamp<std::int64_t>(count, 0, std::ssize(arguments));
    arguments.erase(arguments.begin(), arguments.begin() + dropped);
  }
  variables.SetArguments(std::move(arguments));
  if (!is_certain) variables.ForgetArguments();
}

// [IFS=SEPARATORS] read -a NAME <<< TEXT
void ReadArray(const ShellCommand& command, bool is_certain, ShellVariables& variables) {
  const Words& words = command.words;
  const std::string separators =
      words[0].starts_with("IFS=") ? words[0].substr(4) : " \t" + FieldSeparators(variables);
  const Words items = absl::StrSplit(command.here_string.value_or(""), absl::ByAnyChar(separators),
                                     absl::SkipEmpty());
  variables.Set(words.back(), items);
  if (!is_certain) variables.Forget(words.back());
}

// Changes to a part of an array are not followed.
Words UnsetAll(const Words& words, bool is_certain, ShellVariables& variables) {
  Words names;
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::string name = word.substr(0, word.find('['));
    if (name == "@" || variables.Peek(name) == nullptr) continue;
    is_certain&& name == word ? variables.Unset(name) : variables.Forget(name);
    names.push_back(name);
  }
  return names;
}

}  // namespace

std::optional<Words> RunAssignment(const ShellCommand& command, bool is_certain,
                                   ShellVariables& variables) {
  const Words& words = command.words;
  const auto program = std::ranges::find_if(words, IsNoAssignment);
  // Supervisor's "command=/usr/bin/vllm serve" has words after it, and assigns nothing.
  if (IsOneOf(words[0], "export local declare readonly typeset") || words[0].ends_with("=(") ||
      program == words.end()) {
    return AssignValues(words, is_certain, variables);
  }
  if (words[0] == "shift" || (words[0] == "set" && words.size() > 1 && words[1] == "--")) {
    ChangeArguments(words, is_certain, variables);
  } else if (*program == "read" && command.here_string && words.size() > 2 &&
             IsOneOf(words[words.size() - 2], "-a -*a")) {
    ReadArray(command, is_certain, variables);
  } else if (words[0] == "unset") {
    return UnsetAll(words, is_certain, variables);
  } else if (IsOneOf(words[0], "[A-Za-z_]*[[]*]=*")) {
    variables.Forget(words[0].substr(0, words[0].find('[')));
  } else if (IsOneOf(*program, "mapfile readarray") && words.back() != "@") {
    variables.Forget(words.back());
  } else {
    return std::nullopt;
  }
  return Words();
}

}  // namespace kvsim::internal
