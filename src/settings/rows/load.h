// The settings of the load that a trace is shaped into.
#pragma once

#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct LoadRows {
  DurationSetting start{
      {.name = "start",
       .help = "Keep only the requests that arrive this long after the trace's first, or later. "
               "Where it has dates, also a date or a time of day, such as 14:05.",
       .commands = kForTraces,
       .max = kMaxTime,
       .or_date = true}};
  DurationSetting end{{.name = "end",
                       .help = "Keep only the requests that arrive less than this long after the "
                               "trace's first, or before this date or time of day.",
                       .commands = kForTraces,
                       .min = 1,
                       .max = kMaxTime,
                       .or_date = true}};
  IntSetting shared_prefix_tokens{
      {.name = "shared-prefix-tokens",
       .fallback = "0",
       .help = "Every prompt opens with this many tokens in common, as with one system prompt.",
       .commands = kForTraces,
       .max = kMaxTokens}};
  BoolSetting spread_arrivals{{.name = "spread-arrivals",
                               .help = "Spread the requests that share a timestamp evenly over its "
                                       "tick. Default: if the clock is plainly coarse.",
                               .commands = kForTraces}};
  RealSetting request_rate{
      {.name = "request-rate",
       .help = "Poisson arrivals at this many requests a second, in place of the trace's times.",
       .commands = kForTraces | kForTraceGenerate,
       .min = 1e-6,
       .max = 1e9}};
  RealSetting rate_scale{
      {.name = "rate-scale",
       .fallback = "1",
       .help = "Speed the trace up by this factor: arrivals, and the pauses between turns.",
       .commands = kForTraces,
       .min = 1e-6,
       .max = 1e9}};
  DurationSetting jitter{
      {.name = "jitter",
       .fallback = "0s",
       .help = "Delay each arrival by a random time below this, drawn from --seed.",
       .commands = kForTraces,
       .max = kMaxTime}};
};

}  // namespace kvsim::internal
