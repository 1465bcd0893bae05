#include "kvsim/units.h"
#include "settings/table.h"

namespace kvsim::internal {
namespace {

constexpr Commands kForTraces = kForRun | kForCurve | kForTraceStats | kForTraceConvert;

constexpr Setting kReadingRows[] = {
    {.name = "trace-format",
     .help = "The trace's format, such as mooncake, azure or generic. Default: recognised from the "
             "content.",
     .commands = kForTraces,
     .placeholder = "NAME"},
    {.name = "trace-block-size",
     .type = SettingType::kInt,
     .help = "The tokens that one hash id stands for. Default: what the rows state, or their id "
             "counts show.",
     .commands = kForTraces | kForTraceGenerate,
     .min = 1,
     .max = kMaxTokens},
    {.name = "time-unit",
     .help = "The unit of the trace's times. Default: what the format, the column's name or the "
             "size of a Unix time shows.",
     .commands = kForTraces,
     .words = "s|ms|us|ns"},
    {.name = "columns",
     .help = "The columns or keys that hold each field, such as prompt=in,output=out,time=at.",
     .commands = kForTraces,
     .placeholder = "FIELD=NAME,...",
     .commas = Commas::kLiteral},
    {.name = "trace-model",
     .help = "Keep only the rows that name this model.",
     .commands = kForTraces,
     .placeholder = "NAME"},
    {.name = "reuse-outputs",
     .type = SettingType::kBool,
     .fallback = "true",
     .help = "Where the trace links turns, a turn can hit the tokens that the last one generated.",
     .commands = kForTraces},
    {.name = "skip-bad-rows",
     .type = SettingType::kBool,
     .fallback = "false",
     .help = "Count malformed rows and go on, where they would be an error.",
     .commands = kForTraces},
};

constexpr Setting kLoadRows[] = {
    {.name = "start",
     .type = SettingType::kDuration,
     .help = "Keep only the requests that arrive this long after the trace's first, or later.",
     .commands = kForTraces,
     .max = kMaxTime},
    {.name = "end",
     .type = SettingType::kDuration,
     .help = "Keep only the requests that arrive less than this long after the trace's first.",
     .commands = kForTraces,
     .min = 1,
     .max = kMaxTime},
    {.name = "shared-prefix-tokens",
     .type = SettingType::kInt,
     .fallback = "0",
     .help = "Every prompt opens with this many tokens in common, as with one system prompt.",
     .commands = kForTraces,
     .max = kMaxTokens},
    {.name = "spread-arrivals",
     .type = SettingType::kBool,
     .fallback = "false",
     .help = "Spread the requests that share a coarse timestamp evenly over its tick.",
     .commands = kForTraces},
    {.name = "request-rate",
     .type = SettingType::kReal,
     .help = "Poisson arrivals at this many requests a second, in place of the trace's times.",
     .commands = kForTraces | kForTraceGenerate,
     .min = 1e-6,
     .max = 1e9},
    {.name = "rate-scale",
     .type = SettingType::kReal,
     .fallback = "1",
     .help = "Speed the trace up by this factor: arrivals, and the pauses between turns.",
     .commands = kForTraces,
     .min = 1e-6,
     .max = 1e9},
    {.name = "jitter",
     .type = SettingType::kDuration,
     .fallback = "0s",
     .help = "Delay each arrival by a random time below this, drawn from --seed.",
     .commands = kForTraces,
     .max = kMaxTime},
};

}  // namespace

SettingArea ReadingSettings() { return {"Reading the trace", kReadingRows}; }
SettingArea LoadSettings() { return {"Load", kLoadRows}; }

}  // namespace kvsim::internal
