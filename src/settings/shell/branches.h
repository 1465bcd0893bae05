#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "settings/shell/words.h"

namespace kvsim::internal {

// In this order, "and" is the least and "or" the greatest.
enum class Truth : std::uint8_t { kNo, kMaybe, kYes };

// Follows a script's if, case, loops, && and ||, as far as its own text decides them. It goes
// through a loop over a known list once for each item, and through any other loop once.
class ShellBranches {
 public:
  // `rest` is the text that is still to be read, which a loop winds back.
  ShellBranches(std::string_view& rest, ShellVariables& variables)
      : rest_(rest), variables_(variables) {}
  // For the text of a function or a file that `caller` has come to.
  ShellBranches(std::string_view& rest, const ShellBranches& caller, Truth runs)
      : rest_(rest), variables_(caller.variables_), caller_(&caller), runs_(runs) {}

  // Takes each command in turn. Removes its keywords, and says whether what is left would run.
  Truth Enter(ShellCommand& command);

  bool in_list() const { return IsIn(Block::Kind::kList); }
  bool in_other_loop() const { return IsIn(Block::Kind::kLoop); }

 private:
  struct Block {
    enum class Kind : std::uint8_t { kIf, kCase, kList, kLoop } kind;
    Truth outer;                 // whether the block is reached
    Truth branch = Truth::kYes;  // whether its present branch is chosen
    Truth taken = Truth::kNo;    // whether an earlier one was
    bool in_head = true;         // at a condition or a pattern
    std::string subject;         // of a case; or the variable of a list
    Words items;                 // that the list has left, last first
    std::string_view body;       // the text from the list's "do" on
  };

  bool IsIn(Block::Kind kind) const;
  Truth Reached() const;
  void Open(Block::Kind kind);
  void OpenFor(const Words& words);
  bool TakeItem();
  void DoubtRestOfLoop();
  void Choose(Truth condition);
  bool TakeKeyword(Words& words);
  void MatchPattern(ShellCommand& command);

  std::string_view& rest_;
  ShellVariables& variables_;
  const ShellBranches* caller_ = nullptr;
  Truth runs_ = Truth::kYes;  // whether this text is reached
  std::vector<Block> blocks_;
  Truth status_ = Truth::kYes;  // whether the last command succeeded
  std::string_view joiner_;     // the operator after it
};

}  // namespace kvsim::internal
