// The syntaxes that trace files are written in. Each reader takes the rest of one file, and throws
// an Error without a place: the caller adds file and line.
#pragma once

#include <string_view>

#include "trace/input/lines.h"
#include "trace/rows/collector.h"

namespace kvsim::internal {

// Reads JSON values, each on a line or on several, starting with `first`.
void ReadJson(std::string_view first, Lines& lines, Collector& collector);
// Reads the lists that the file opens with, if any.
void ReadJsonLists(Lines& lines, Collector& collector);
// Whether a file that opens with `head` is JSON, and whether its values hold many requests each.
bool IsJson(std::string_view head);
bool IsJsonDocument(std::string_view head);  // throws Error if it nests past the limit

// Returns false, having read nothing, unless `header` names the columns of a trace.
bool ReadCsv(std::string_view header, Lines& lines, Collector& collector);

// Returns false, having read nothing, unless `first` is a line of SGLang's request log.
bool ReadSglangLog(std::string_view first, Lines& lines, Collector& collector);

}  // namespace kvsim::internal
