// The settings of reading a trace, which is read again only when one of these changes.
#pragma once

#include "kvsim/units.h"
#include "settings/setting.h"

namespace kvsim::internal {

struct ReadingRows {
  TextSetting trace_format{
      {.name = "trace-format",
       .help =
           "The trace's format, such as mooncake, azure or generic. Default: recognised from the "
           "content.",
       .commands = kForTraces,
       .placeholder = "NAME"}};
  IntSetting trace_block_size{
      {.name = "trace-block-size",
       .help = "The tokens that one hash id stands for. Default: what the rows state, or their id "
               "counts show.",
       .commands = kForTraces | kForTraceGenerate,
       .min = 1,
       .max = kMaxTokens}};
  TextSetting time_unit{
      {.name = "time-unit",
       .help = "The unit of the trace's times. Default: what the format, the column's name or the "
               "size of a Unix time shows.",
       .commands = kForTraces,
       .words = "s|ms|us|ns"}};
  TextSetting columns{
      {.name = "columns",
       .help = "The columns or keys that hold each field, such as prompt=in,output=out,time=at.",
       .commands = kForTraces,
       .placeholder = "FIELD=NAME,...",
       .commas = Commas::kLiteral}};
  TextSetting trace_model{{.name = "trace-model",
                           .help = "Keep only the rows that name this model.",
                           .commands = kForTraces,
                           .placeholder = "NAME"}};
  BoolSetting reuse_outputs{
      {.name = "reuse-outputs",
       .fallback = "true",
       .help =
           "Where the trace links turns, a turn can hit the tokens that the last one generated.",
       .commands = kForTraces}};
  TextSetting tokenizer{{.name = "tokenizer",
                         .help = "Tokenise logged text with this model's tokenizer and chat "
                                 "template. Needs the Python package and transformers.",
                         .commands = kForTraces,
                         .placeholder = "ID_OR_FOLDER",
                         .path = true}};
  BoolSetting show_text{{.name = "show-text",
                         .help = "Quote the logged text around each prefix break.",
                         .commands = kForTraceStats}};
  BoolSetting skip_bad_rows{
      {.name = "skip-bad-rows",
       .fallback = "false",
       .help = "Count malformed rows and go on, where they would be an error.",
       .commands = kForTraces}};
};

}  // namespace kvsim::internal
