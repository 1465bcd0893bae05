// Every setting, as a typed handle:
//
//   const Tokens block = settings.Get(kSetting.block_size);
//   if (const std::optional<Nanos> end = settings.Find(kSetting.end)) ...
//   settings.SetDefault(kSetting.max_num_seqs, 256);
//
// To add a setting, add one member to its area's struct in rows/.
#pragma once

#include <array>

#include "settings/rows/client.h"
#include "settings/rows/fleet.h"
#include "settings/rows/load.h"
#include "settings/rows/model.h"
#include "settings/rows/policy.h"
#include "settings/rows/pool.h"
#include "settings/rows/reading.h"
#include "settings/rows/scheduler.h"
#include "settings/rows/server.h"
#include "settings/rows/sglang.h"
#include "settings/rows/size.h"

namespace kvsim::internal {

// An area is a base here, and a line in table.cc.
struct AllRows : ModelRows,
                 PoolRows,
                 SchedulerRows,
                 PolicyRows,
                 SglangRows,
                 ServerRows,
                 ReadingRows,
                 LoadRows,
                 ClientRows,
                 FleetRows,
                 SizeRows {};

inline constexpr AllRows kSetting;

// What describes a model in place of --model.
inline constexpr std::array kUniformModelSettings = {kSetting.layers.name, kSetting.kv_heads.name,
                                                     kSetting.head_dim.name,
                                                     kSetting.sliding_window.name};

}  // namespace kvsim::internal
