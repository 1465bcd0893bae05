#pragma once

#include "kvsim/admission.h"

namespace kvsim::internal {

// Memory as the engines that budget in tokens count it. Their rules are written for full attention;
// on other layouts a request counts for the blocks that the layout's own rule gives it.
class TokenSlots {
 public:
  explicit TokenSlots(const EngineView& engine)
      : engine_(engine),
        block_size_(engine.config().cache.paging.kinds[0].block_size),
        is_plain_(engine.config().cache.paging.kinds.size() == 1 &&
                  engine.config().cache.paging.kinds[0].retention == Retention::kFull) {}

  bool is_plain() const { return is_plain_; }
  Tokens block_size() const { return block_size_; }
  Tokens OfBlocks(Blocks blocks) const { return blocks * block_size_; }
  Tokens OfLength(Tokens length) const {
    return is_plain_ ? length : OfBlocks(engine_.BlocksFor(length));
  }

 private:
  const EngineView& engine_;
  Tokens block_size_;
  bool is_plain_;
};

}  // namespace kvsim::internal
