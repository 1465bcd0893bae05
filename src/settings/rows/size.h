// The settings of `size`.
#pragma once

#include "settings/setting.h"

namespace kvsim::internal {

struct SizeRows {
  TextSetting tokens{{.name = "tokens",
                      .help = "The lengths to size. Default: --max-model-len.",
                      .commands = kForSize,
                      .placeholder = "N,...",
                      .commas = Commas::kJoined}};
  TextSetting batch{
      {.name = "batch",
       .help = "The numbers of sequences to size, at each of those lengths. Default: 1.",
       .commands = kForSize,
       .placeholder = "N,...",
       .commas = Commas::kJoined}};
  TextSetting lengths{{.name = "lengths",
                       .help = "In place of those two: the lengths of one mixed batch.",
                       .commands = kForSize,
                       .placeholder = "N,...",
                       .commas = Commas::kJoined}};
};

}  // namespace kvsim::internal
