// From the paths that a user gives to the files that are read.
#pragma once

#include <string>
#include <vector>

namespace kvsim::internal {

struct TraceFile {
  std::string path;           // "-" is standard input
  bool is_in_folder = false;  // it was not named itself, so it may be no trace
  bool is_repeat = false;     // of an earlier one
};

// Throws Error.
std::vector<TraceFile> ListTraceFiles(const std::vector<std::string>& paths);

// 0 if any size is unknown, as a pipe's is.
double TotalSize(const std::vector<TraceFile>& files);

bool IsParquet(const std::string& path);

// Whether the header of a BLIS trace, a YAML file beside `path`, says that rows hold only what each
// turn adds. Throws Error.
bool TurnsAccumulate(const std::string& path);

}  // namespace kvsim::internal
