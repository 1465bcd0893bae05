#include "cache/block_store.h"

#include <utility>

namespace kvsim::internal {

BlockStore::BlockStore(Tokens block_size, std::unique_ptr<EvictionPolicy> eviction)
    : pool_({.capacity = kNever / 2, .block_sizes = {block_size}}, std::move(eviction)) {}

Blocks BlockStore::Match(const Path& path, Blocks blocks) {
  cover_.Find(pool_, path, 0, {0, blocks});
  return cover_.RunEnd(0);
}

Blocks BlockStore::Pin(const Path& path, Blocks blocks, NamedBlocks& pins) {
  const Blocks resident = Match(path, blocks);
  pool_.Take(blocks);
  pins.Merge(pool_, path, 0, cover_, {0, blocks}, {.created = ++insertions_});
  return resident;
}

Blocks BlockStore::Insert(const Path& path, Blocks blocks) {
  const Blocks resident = Pin(path, blocks, inserted_);
  inserted_.ReleaseBelow(pool_, kNever);
  return resident;
}

void BlockStore::Trim(Blocks capacity) {
  if (pool_.cached() > capacity) pool_.Evict(pool_.cached() - capacity);
}

}  // namespace kvsim::internal
