// Works out how many tokens a hash id stands for, from how many ids each prompt has.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "kvsim/units.h"

namespace kvsim::internal {

struct IdCount {
  RequestId request = 0;
  std::int32_t prompt = 0;
  std::int32_t ids = 0;  // above 0
};

struct BlockSizeRange {
  bool Holds(Tokens size) const { return low <= size && size <= high; }

  Tokens low = 1;
  Tokens high = kMaxTokens;
};

// The sizes at which every prompt has one id for each block. If there are none: those at which the
// most prompts have one for each full block, with or without one for the rest.
BlockSizeRange LikelyBlockSizes(std::span<const IdCount> counts);

// The usual size if it is in range, else the only size, else the only power of two.
std::optional<Tokens> ChooseBlockSize(BlockSizeRange range, std::optional<Tokens> usual);

}  // namespace kvsim::internal
