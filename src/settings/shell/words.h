// Shell text as commands and their words. Nothing is run, and the environment is not read.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/units.h"

namespace kvsim::internal {

using Words = std::vector<std::string>;

// The variables that a text has assigned. An array has several words, and any other value one.
class ShellVariables {
 public:
  void Set(const std::string& name, Words value) { values_[name] = std::move(value); }
  // Null if it is unset. Throws Error once the expansions come to more than any real script's.
  const Words* Peek(std::string_view name);
  // The same, where the text asks for the value. Its name is then among `used`, as "@" if it is an
  // argument's number.
  const Words* Expand(std::string_view name);
  const std::set<std::string, std::less<>>& used() const { return used_; }

  // Those of the script, or of the function that is running: "$@", and "$1" and so on.
  const Words& arguments() const { return values_.find("@")->second; }
  void SetArguments(Words arguments) { Set("@", std::move(arguments)); }

 private:
  std::map<std::string, Words, std::less<>> values_ = {{"@", {}}};
  std::set<std::string, std::less<>> used_;
  Words argument_;  // the last that was expanded by its number
  Bytes expanded_ = 0;
};

struct ShellCommand {
  Words words;           // NAME=(a b) is "NAME=(", "a" and "b"
  std::string_view end;  // the operator after it, such as "&&", ";;" or ")"; empty for a new line
  std::string output;    // the file that it writes to
  std::optional<std::string> input;  // its here-document
  std::optional<std::string> here_string;
};

// Reads one command from the start of `text`. Follows quotes, comments and continuation lines, and
// the marks that pasting leaves on them. Throws Error for an open quotation.
ShellCommand TakeShellCommand(std::string_view& text, ShellVariables& variables);

// Splits at blanks and follows quotes, as a container runtime does. Nothing is expanded.
Words SplitWords(std::string_view text);

// `text` with its variables put in, and its quotes left as they are.
std::string ExpandVariables(std::string_view text, ShellVariables& variables);

inline constexpr std::string_view kUnknownOutput = "$(...)";

// What cannot be expanded stays in a word, to be named if its value matters. This finds it:
// "$NAME", "$(NAME)" or "$(...)". Empty if there is none.
std::string UnknownPartOf(std::string_view word);

// The NAME of "NAME=..." or "NAME+=...". Empty for any other word.
std::string_view AssignedName(std::string_view word);
inline bool IsNoAssignment(std::string_view word) { return AssignedName(word).empty(); }

}  // namespace kvsim::internal
