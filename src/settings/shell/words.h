// Shell text as commands and their words. Nothing is run, and the environment is not read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "settings/shell/variables.h"

namespace kvsim::internal {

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

// The punctuation in $IFS, at which values are split as they are at blanks.
std::string FieldSeparators(ShellVariables& variables);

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
