#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "settings/shell/words.h"

namespace kvsim::internal {

// In this order, "and" is the least and "or" the greatest.
enum class Truth : std::uint8_t { kNo, kMaybe, kYes };

// Follows a script's if, case, loops, && and ||, as far as its own text decides them.
class ShellBranches {
 public:
  // Takes each command in turn. Removes its keywords, and says whether what is left would run.
  Truth Enter(ShellCommand& command);

  bool in_loop() const;

 private:
  struct Block {
    enum class Kind : std::uint8_t { kIf, kCase, kLoop } kind;
    Truth outer;                 // whether the block is reached
    Truth branch = Truth::kYes;  // whether its present branch is chosen
    Truth taken = Truth::kNo;    // whether an earlier one was
    bool in_head = true;         // at a condition or a pattern
    std::string subject;         // of a case
  };

  Truth Reached() const;
  void Open(Block::Kind kind);
  void Choose(Truth condition);
  bool TakeKeyword(Words& words);
  void MatchPattern(ShellCommand& command);

  std::vector<Block> blocks_;
  Truth status_ = Truth::kYes;  // whether the last command succeeded
  std::string_view joiner_;     // the operator after it
};

}  // namespace kvsim::internal
