#include "settings/shell_words.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/sources.h"

namespace kvsim::internal {
namespace {

class ShellSplitter {
 public:
  explicit ShellSplitter(std::string_view text) : left_(text) {}

  std::vector<ShellCommand> Split() && {
    while (!left_.empty()) ReadUnquoted(Take());
    EndWord();
    return std::move(commands_);
  }

 private:
  char Take() { return Take(1)[0]; }
  std::string_view Take(std::size_t size) {
    const std::string_view taken = left_.substr(0, size);
    left_.remove_prefix(taken.size());
    return taken;
  }
  std::string& Word() { return word_ ? *word_ : word_.emplace(); }

  void ReadUnquoted(char c) {
    if (c == '\\') {
      ReadEscape();
    } else if (c == '\'' || c == '"') {
      ReadQuoted(c);
    } else if (c == '$') {
      ReadVariable();
    } else if (c == '#' && !word_) {
      Take(left_.find('\n'));
    } else if (c == '>' || c == '<') {
      if (word_ == "1" || word_ == "2") word_.reset();
      EndWord();
      Take(left_.find_first_not_of(">&"));
      redirected_ = true;
    } else if (c == ';' || c == '&' || c == '|' || (c == '\n' && !FlagFollows())) {
      EndWord();
      commands_.emplace_back();
    } else if (absl::ascii_isspace(c)) {
      EndWord();
    } else {
      Word() += c;
    }
  }

  // Pasting often loses a continuation's backslash or its newline, or puts blanks between them.
  bool FlagFollows() {
    Take(left_.find_first_not_of(" \t\r\n"));
    return left_.starts_with('-') || left_.starts_with('#');
  }
  void ReadEscape() {
    const std::size_t blanks = left_.find_first_not_of(" \t\r");
    if (blanks == std::string_view::npos || left_[blanks] == '\n') {
      Take(blanks);
      Take(1);
    } else if (blanks == 0 || word_) {
      Word() += Take();
    }
  }

  void ReadQuoted(char quote) {
    Word();
    while (!left_.starts_with(quote)) {
      if (left_.empty()) Fail("--serve: a quotation with %c is never closed", quote);
      const char c = Take();
      if (quote == '"' && c == '$') {
        ReadVariable();
      } else if (quote == '"' && c == '\\' && left_.substr(0, 1).find_first_of("\"\\$\n") == 0) {
        if (const char escaped = Take(); escaped != '\n') Word() += escaped;
      } else {
        Word() += c;
      }
    }
    Take();
  }

  // $NAME, ${NAME} or ${NAME:-DEFAULT}. An unknown one stays, to be named if its value matters.
  void ReadVariable() {
    const bool braced = left_.starts_with('{');
    std::size_t size = 0;
    while (size < left_.size() &&
           (braced ? left_[size] != '}' : absl::ascii_isalnum(left_[size]) || left_[size] == '_')) {
      ++size;
    }
    const std::string_view name = Take(size).substr(braced ? 1 : 0);
    if (braced) Take(1);
    const std::size_t fallback = name.find(":-");
    if (const auto found = variables_.find(name.substr(0, fallback)); found != variables_.end()) {
      expanded_ += std::ssize(found->second);
      if (expanded_ > kMaxConfigBytes)
        Fail("--serve: its variables expand to over %s", FormatBytes(kMaxConfigBytes));
      Word() += found->second;
    } else if (fallback != std::string_view::npos) {
      Word() += name.substr(fallback + 2);
    } else {
      Word().append("$").append(name);
    }
  }

  void EndWord() {
    if (!word_) return;
    if (const std::size_t equals = word_->find('='); equals != std::string::npos) {
      variables_[word_->substr(0, equals)] = word_->substr(equals + 1);
    }
    if (!std::exchange(redirected_, false)) commands_.back().push_back(std::move(*word_));
    word_.reset();
  }

  std::string_view left_;
  std::optional<std::string> word_;
  bool redirected_ = false;  // the next word is a file name
  std::vector<ShellCommand> commands_ = {{}};
  std::map<std::string, std::string, std::less<>> variables_;
  Bytes expanded_ = 0;
};

}  // namespace

std::vector<ShellCommand> SplitShellWords(std::string_view text) {
  if (std::ssize(text) > kMaxConfigBytes)
    Fail("--serve: longer than %s", FormatBytes(kMaxConfigBytes));
  return ShellSplitter(text).Split();
}

}  // namespace kvsim::internal
