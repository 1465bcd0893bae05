// From settings to the trace that is replayed.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kvsim/settings.h"
#include "kvsim/trace.h"
#include "kvsim/trace_reader.h"
#include "kvsim/trace_shape.h"

namespace kvsim::internal {

// What only the Python package can read. It sets these once, as it is imported.
struct ReaderPlugins {
  std::function<Tokenizer(const std::string& name)> load_tokenizer;
  decltype(ReadOptions::open_parquet) open_parquet;
};
ReaderPlugins& InstalledReaderPlugins();

// Reads the rows of ReadingSettings(), and no others.
ReadOptions ReadOptionsOf(const Settings& settings);
ShapeOptions ShapeOptionsOf(const Settings& settings);
// The part of those that picks the requests and settles their own times.
ShapeOptions TimeRangeOf(const Settings& settings);

// As LoadTrace, for a caller that shares the trace with nobody.
Trace LoadOwnTrace(const std::vector<std::string>& paths, const Settings& settings,
                   std::function<void(double)> progress);

// `trace` under the load that the settings ask for. Throws Error if nothing says when to send.
std::shared_ptr<const Trace> ShapeForReplay(std::shared_ptr<const Trace> trace,
                                            const Settings& settings);
Trace ShapeForReplay(Trace trace, const Settings& settings);

// `trace` as `stats` shows it and `convert` writes it. If the settings ask for no load, a coarse
// clock is left for a replay to spread.
std::shared_ptr<const Trace> ShapeForExport(std::shared_ptr<const Trace> trace,
                                            const Settings& settings);

}  // namespace kvsim::internal
