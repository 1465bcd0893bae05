#include "settings/shell/words.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/text.h"
#include "settings/shell/expansion.h"

namespace kvsim::internal {
namespace {

class CommandReader {
 public:
  // Without variables, only quotes, blanks and comments count.
  CommandReader(std::string_view& text, ShellVariables* variables)
      : left_(text), variables_(variables) {}

  ShellCommand Read() && {
    while (!left_.empty() && !ended_) ReadUnquoted();
    EndWord();
    return std::move(command_);
  }

 private:
  std::string_view Take(std::size_t size) {
    const std::string_view taken = left_.substr(0, size);
    left_.remove_prefix(taken.size());
    return taken;
  }
  char Take() { return Take(1)[0]; }
  std::string& Word() { return word_ ? *word_ : word_.emplace(); }

  void ReadUnquoted() {
    if (ReadOperator()) return;
    const char c = Take();
    if (c == '\\') {
      ReadEscape();
    } else if (c == '\'' || c == '"') {
      ReadQuoted(c);
    } else if (c == '$' && variables_ != nullptr) {
      Append(TakeExpansion(left_, *variables_), /*split=*/!word_ || AssignedName(*word_).empty());
    } else if (c == '`') {
      ReadBackquoted();
    } else if (c == '#' && !word_) {
      Take(left_.find('\n'));
    } else if ((c == '>' || c == '<') && variables_ != nullptr) {
      ReadRedirection(c);
    } else if (absl::ascii_isspace(c)) {
      EndWord();
      ended_ = c == '\n' && !in_array_ && !FlagFollows();
    } else {
      Word() += c;
    }
  }

  bool EndsWithFor() const { return !command_.words.empty() && command_.words.back() == "for"; }

  bool ReadOperator() {
    if (variables_ == nullptr) return false;
    // ID=$(docker run ...) is read as the command within.
    for (const std::string_view start : {"$(docker ", "$(podman ", "$(sudo "}) {
      if (left_.starts_with(start) && word_ && word_->ends_with('=')) {
        Word() += "$(...)";
        Take(1);
      }
    }
    if (left_.starts_with("((") && (word_ ? *word_ == "for" : EndsWithFor())) {
      EndWord();
      std::ranges::move(TakeCountedLoop(left_, *variables_), std::back_inserter(command_.words));
      return true;
    }
    if (left_.starts_with('(') && word_ && word_->ends_with('=')) {
      Word() += Take();
      EndWord();
      in_array_ = true;
      return true;
    }
    constexpr auto kMarks =
        std::to_array<std::string_view>({"&&", "||", ";;", ";", "&", "|", "(", ")"});
    const auto* mark =
        std::ranges::find_if(kMarks, [&](auto text) { return left_.starts_with(text); });
    if (mark == kMarks.end()) return false;
    Take(mark->size());
    command_.end = in_array_ ? "" : *mark;
    ended_ = true;
    return true;
  }

  // Pasting often loses a continuation's backslash or its newline, or puts blanks between them.
  bool FlagFollows() {
    Take(left_.find_first_not_of(" \t\r\n"));
    const std::string_view word = left_.substr(0, left_.find_first_of(" \t\n"));
    const bool is_case_pattern = Trimmed(word).ends_with(')') && !Contains(word, '(');
    return (left_.starts_with('-') && !is_case_pattern) || left_.starts_with('#');
  }

  void ReadEscape() {
    const std::size_t blanks = left_.find_first_not_of(" \t\r");
    if (blanks == std::string_view::npos || left_[blanks] == '\n') {
      Take(blanks);
      Take(1);
      if (left_.starts_with("--")) EndWord();
    } else if (blanks == 0 || (word_ && left_[blanks] != '-')) {
      Word() += Take();
    }
  }

  void ReadQuoted(char quote) {
    if (left_.starts_with(quote)) Word();
    while (!left_.starts_with(quote)) {
      if (left_.empty()) Fail("a quotation with %c is never closed", quote);
      const char c = Take();
      if (quote == '"' && c == '$' && variables_ != nullptr) {
        Append(TakeExpansion(left_, *variables_), /*split=*/false);
      } else if (quote == '"' && c == '\\' && left_.substr(0, 1).find_first_of("\"\\$\n") == 0) {
        if (const char escaped = Take(); escaped != '\n') Word() += escaped;
      } else {
        Word() += c;
      }
    }
    Take();
  }

  // `# ...` is how a comment is put among continuation lines.
  void ReadBackquoted() {
    if (!Take(left_.find('`')).starts_with('#')) Word() += "$(...)";
    Take(1);
  }

  void Append(const Expansion& expansion, bool split) {
    const auto& [values, is_split] = expansion;
    const bool is_one_word = !split && (is_split || (word_ && !AssignedName(*word_).empty()));
    for (const std::string& value : values) {
      if (&value != &values.front() && is_one_word) Word() += ' ';
      if (&value != &values.front() && !is_one_word) EndWord();
      if (!split || is_split) {
        Word() += value;
        continue;
      }
      const std::string separators = FieldSeparators(*variables_);
      for (const char c : value) {
        if (absl::ascii_isspace(c) || Contains(separators, c)) {
          EndWord();
        } else {
          Word() += c;
        }
      }
    }
  }

  void ReadRedirection(char c) {
    // Recipes write <YOUR KEY> where a value belongs.
    const std::size_t close = left_.find_first_of("<>\n");
    if (c == '<' && close != std::string_view::npos && left_[close] == '>' &&
        absl::ascii_isalpha(left_[0]) && left_[close - 1] != ' ') {
      Word().append("<").append(Take(close + 1));
      return;
    }
    if (word_ == "1" || word_ == "2") word_.reset();
    EndWord();
    if (c == '<' && left_.starts_with('<') && !left_.starts_with("<<")) {
      ReadHereDocument();
    } else {
      is_here_string_ = Take(left_.find_first_not_of("<>&")) == "<<";
      redirected_ = true;
    }
  }

  // What follows "<<END" on its line can only say where the document goes.
  void ReadHereDocument() {
    Take(left_.find_first_not_of("<- "));
    const std::string_view written = Take(left_.find_first_of(" \t\r\n;|>"));
    std::string mark(written);
    std::erase_if(mark, [](char c) { return Contains("'\"\\", c); });
    const std::string_view line = Take(left_.find('\n'));
    if (const std::size_t arrow = line.rfind('>'); arrow != std::string_view::npos) {
      command_.output = Trimmed(line.substr(arrow + 1));
    }
    std::string body;
    while (!Take(1).empty()) {
      const std::string_view next = Take(left_.find('\n'));
      if (Trimmed(next) == mark) break;
      body.append(next).append("\n");
    }
    command_.input = mark == written ? ExpandVariables(body, *variables_) : body;
    ended_ = true;
  }

  void EndWord() {
    if (!word_) return;
    // A '>' before a flag is the prompt of a continuation line.
    const bool is_redirected = std::exchange(redirected_, false);
    if (is_redirected && is_here_string_) {
      command_.here_string = std::move(*word_);
    } else if (is_redirected && !word_->starts_with('-')) {
      command_.output = std::move(*word_);
    } else {
      command_.words.push_back(std::move(*word_));
    }
    word_.reset();
  }

  std::string_view& left_;
  ShellVariables* variables_;
  ShellCommand command_;
  std::optional<std::string> word_;
  bool redirected_ = false;      // the next word is a file name
  bool is_here_string_ = false;  // or else a text
  bool in_array_ = false;
  bool ended_ = false;
};

}  // namespace

std::string FieldSeparators(ShellVariables& variables) {
  const Words* value = variables.Peek("IFS");
  std::string marks = value != nullptr && !value->empty() ? value->front() : "";
  std::erase_if(marks, [](char c) { return !Contains(",;:|", c); });
  return marks;
}

ShellCommand TakeShellCommand(std::string_view& text, ShellVariables& variables) {
  return CommandReader(text, &variables).Read();
}

Words SplitWords(std::string_view text) {
  Words words;
  while (!text.empty())
    std::ranges::move(CommandReader(text, nullptr).Read().words, std::back_inserter(words));
  return words;
}

}  // namespace kvsim::internal
