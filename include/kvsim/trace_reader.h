// Reads request traces from files or from text. The format is recognised from the content.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/chat.h"
#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim {

struct ReadOptions {
  // These four are needed only where the file does not tell, and win where it does.
  std::string format;                // one of TraceFormatNames()
  std::optional<Tokens> block_size;  // the tokens that one hash id stands for
  std::optional<Nanos> time_unit;    // what a time of 1 means
  std::string columns;               // as in "prompt=COL,output=COL,time=COL"

  std::string model;          // if set, only the rows that name this model are kept
  bool reuse_outputs = true;  // a turn shares the output of the turn that it continues
  bool skip_bad_rows = false;

  Tokenizer tokenizer;     // if set, logged text gives exact token ids
  bool show_text = false;  // each of TraceLog::break_places quotes the text around it
  // Opens a Parquet file. Each call of the result gives more of it as CSV or JSONL, then nothing.
  std::function<std::function<std::string()>(const std::string& path)> open_parquet;

  // Called now and then with the share of the input read so far, if its size is known.
  std::function<void(double)> progress;
};

// Reads files, folders, or "-" for standard input, as one trace. Each may be compressed with gzip
// or zstd. Throws Error.
std::shared_ptr<const Trace> ReadTrace(const std::vector<std::string>& paths,
                                       const ReadOptions& options = {});

// Reads what a file would hold, such as a data frame written as JSONL or CSV. Messages call it
// `name`. Throws Error.
std::shared_ptr<const Trace> ParseTrace(std::string_view text, const ReadOptions& options = {},
                                        const std::string& name = "<text>");

std::vector<std::string> TraceFormatNames();

}  // namespace kvsim
