#include "settings/shell/branches.h"

#include <fnmatch.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "base/fail.h"
#include "base/quantity.h"
#include "settings/shell/expansion.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

Truth TruthOf(bool fact) { return fact ? Truth::kYes : Truth::kNo; }
Truth Negated(Truth truth) { return truth == Truth::kMaybe ? truth : TruthOf(truth == Truth::kNo); }

Truth Compared(const std::string& a, const std::string& sign, const std::string& b) {
  if (!UnknownPartOf(a + b).empty()) return Truth::kMaybe;
  if (sign == "=" || sign == "==" || sign == "!=") {
    return TruthOf((fnmatch(b.c_str(), a.c_str(), 0) == 0) == (sign != "!="));
  }
  const std::optional<std::int64_t> x = ParseCount(a);
  const std::optional<std::int64_t> y = ParseCount(b);
  if (!x || !y || !IsOneOf(sign, "-eq -ne -lt -le -gt -ge")) return Truth::kMaybe;
  return TruthOf(IsOneOf(sign, *x < *y ? "-ne -lt -le" : *x > *y ? "-ne -gt -ge" : "-eq -le -ge"));
}

// What stands between [ and ].
Truth Tested(std::span<const std::string> terms) {
  if (terms.size() == 3) return Compared(terms[0], terms[1], terms[2]);
  if (terms.empty() || terms.size() > 2 || !IsOneOf(terms[0], "-z -n")) return Truth::kMaybe;
  const std::string value = terms.size() == 2 ? terms[1] : "";
  const std::string unknown = UnknownPartOf(value);
  if (unknown.starts_with("$(")) return Truth::kMaybe;
  return TruthOf((value.empty() || !unknown.empty()) == (terms[0] == "-z"));
}

// Nothing if only running the script would tell.
std::optional<Words> ItemsOf(std::span<const std::string> words) {
  Words items;
  for (const std::string& word : words) {
    const std::size_t dots = word.find("..");
    std::optional<Words> more = Words{word};
    if (word.starts_with('{') && word.ends_with('}') && dots != std::string::npos) {
      more =
          NumbersBetween(word.substr(1, dots - 1), word.substr(dots + 2, word.size() - dots - 3));
    } else if (word.find_first_of("$*{") != std::string::npos) {
      more.reset();
    }
    if (!more) return std::nullopt;
    items.insert(items.end(), more->begin(), more->end());
  }
  return items;
}

Truth StatusOf(const Words& words, bool is_condition, bool has_arguments) {
  if (words[0] == "test") return Tested(std::span(words).subspan(1));
  if (words[0] == "[" || words[0] == "[[") {
    const bool closed = words.size() > 1 && words.back().starts_with(']');
    return closed ? Tested(std::span(words).subspan(1, words.size() - 2)) : Truth::kMaybe;
  }
  if (words[0] == "false" || (words[0] == "getopts" && !has_arguments)) return Truth::kNo;
  return (is_condition && words[0] != "true") || words.back() == "]]" ? Truth::kMaybe : Truth::kYes;
}

}  // namespace

bool ShellBranches::IsIn(Block::Kind kind) const {
  return std::ranges::count(blocks_, kind, &Block::kind) > 0 || (caller_ && caller_->IsIn(kind));
}

Truth ShellBranches::Reached() const {
  return blocks_.empty() ? runs_ : std::min(blocks_.back().outer, blocks_.back().branch);
}

void ShellBranches::Open(Block::Kind kind) {
  constexpr std::size_t kDeepest = 100;
  if (blocks_.size() == kDeepest) Fail("its conditions nest over %d deep", kDeepest);
  blocks_.push_back({.kind = kind, .outer = Reached()});
}

// for NAME in ITEMS
void ShellBranches::OpenFor(const Words& words) {
  const bool has_list = words.size() >= 3 && words[2] == "in";
  const std::optional<Words> items = has_list ? ItemsOf(std::span(words).subspan(3)) : std::nullopt;
  Open(items ? Block::Kind::kList : Block::Kind::kLoop);
  status_ = items ? Truth::kNo : Truth::kMaybe;
  if (!has_list || Reached() == Truth::kNo) return;
  variables_.Set(words[1], {"${" + words[1] + "}"});
  if (!items) return;
  Block& list = blocks_.back();
  list.subject = words[1];
  list.items.assign(items->rbegin(), items->rend());
  list.body = rest_;
  TakeItem();
}

// Begins the innermost block again, if it is a list with an item left.
bool ShellBranches::TakeItem() {
  Block& list = blocks_.back();
  if (list.items.empty()) return false;
  variables_.Set(list.subject, {std::move(list.items.back())});
  list.items.pop_back();
  list.taken = Truth::kNo;
  status_ = Truth::kYes;
  rest_ = list.body;
  return true;
}

// After a break or a continue.
void ShellBranches::DoubtRestOfLoop() {
  for (Block& block : blocks_ | std::views::reverse) {
    block.outer = std::min(block.outer, Truth::kMaybe);
    if (block.kind == Block::Kind::kList || block.kind == Block::Kind::kLoop) return;
  }
}

void ShellBranches::Choose(Truth condition) {
  Block& block = blocks_.back();
  block.branch = std::min(condition, Negated(block.taken));
  block.taken = std::max(block.taken, condition);
  block.in_head = false;
}

bool ShellBranches::TakeKeyword(Words& words) {
  const std::string& word = words[0];
  std::ptrdiff_t taken = 1;
  if (word == "if" || word == "while" || word == "until") {
    Open(word == "if" ? Block::Kind::kIf : Block::Kind::kLoop);
  } else if (word == "for") {
    OpenFor(words);
    taken = std::ssize(words);
  } else if (word == "case" && words.size() >= 3) {
    Open(Block::Kind::kCase);
    blocks_.back().subject = words[1];
    taken = 3;
  } else if (blocks_.empty() || !IsOneOf(word, "then do elif else fi done esac")) {
    if (word != "{") return false;
  } else if (word == "then" || word == "do") {
    Choose(blocks_.back().kind == Block::Kind::kLoop ? std::min(status_, Truth::kMaybe) : status_);
  } else if (word == "elif") {
    blocks_.back().in_head = true;
    blocks_.back().branch = Negated(blocks_.back().taken);
  } else if (word == "else") {
    Choose(Truth::kYes);
  } else if (!TakeItem()) {
    blocks_.pop_back();
  }
  words.erase(words.begin(), words.begin() + taken);
  return true;
}

// The alternatives of "a|b)" come as commands of their own.
void ShellBranches::MatchPattern(ShellCommand& command) {
  const Truth matches = Compared(blocks_.back().subject, "=", command.words[0]);
  status_ = joiner_ == "|" ? std::max(status_, matches) : matches;
  if (command.end == ")") Choose(status_);
  command.words.clear();
}

Truth ShellBranches::Enter(ShellCommand& command) {
  constexpr int kMostKeywords = 8;
  Words& words = command.words;
  const std::size_t left = rest_.size();
  for (int i = 0; i < kMostKeywords && !words.empty() && TakeKeyword(words);) ++i;
  // What follows a "done" counts only after the list's last item.
  if (rest_.size() > left) {
    joiner_ = {};
    return Truth::kNo;
  }
  const bool in_head = !blocks_.empty() && blocks_.back().in_head;
  const bool in_case = !blocks_.empty() && blocks_.back().kind == Block::Kind::kCase;
  if (in_case && in_head && !words.empty()) MatchPattern(command);

  Truth runs = Truth::kYes;
  if (joiner_ == "&&") runs = status_;
  if (joiner_ == "||") runs = Negated(status_);
  if (!words.empty()) {
    const Truth own =
        StatusOf(words, in_head || command.end == "||", !variables_.arguments().empty());
    status_ = joiner_ == "&&"   ? std::min(status_, own)
              : joiner_ == "||" ? std::max(status_, own)
                                : own;
  }
  // An operator reaches over the end of its line.
  if (!words.empty() || !command.end.empty()) joiner_ = command.end;
  if (in_case && command.end == ";;") blocks_.back().in_head = true;
  runs = std::min(runs, Reached());
  if (runs != Truth::kNo && !words.empty() && IsOneOf(words[0], "break continue"))
    DoubtRestOfLoop();
  return runs;
}

}  // namespace kvsim::internal
