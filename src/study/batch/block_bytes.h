#pragma once

#include "kvsim/paging.h"
#include "kvsim/policies.h"
#include "kvsim/settings.h"
#include "settings/rows.h"
#include "study/deployment/defaults.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// The block size that a run would ask for: the user's, or its engine's. Throws Error.
inline Tokens AskedBlockSize(Settings settings, const Policies& policies) {
  SetEngineDefaults(settings, "", std::nullopt, policies);
  return settings.Get(kSetting.block_size);
}

// The bytes of one pool block, without a replay. Throws Error.
inline Bytes BlockBytesAt(Tokens block_size, const Settings& settings) {
  PagingOptions placement = PlacementOf(settings);
  placement.block_size = block_size;
  return PageLayout(ModelOf(settings), placement).block_bytes;
}

}  // namespace kvsim::internal
