#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/text.h"
#include "kvsim/trace_reader.h"
#include "trace/syntax/readers.h"

namespace kvsim {

using namespace internal;

namespace {

// A log's rotated parts end in a date, as in "host_0.log.2026-01-05_10".
bool IsNamedLikeTrace(const std::filesystem::path& path) {
  constexpr auto kEndings =
      std::to_array<std::string_view>({".json", ".ndjson", ".csv", ".tsv", ".log", ".gz", ".zst"});
  const std::string name = absl::AsciiStrToLower(path.filename().string());
  return std::ranges::any_of(kEndings, [&](auto ending) { return Contains(name, ending); });
}

std::vector<std::string> TraceFilesIn(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (IsNamedLikeTrace(entry->path()) && entry->is_regular_file(error)) {
      files.push_back(entry->path().string());
    }
    if (error) break;
  }
  if (error) Fail("%s: cannot read: %s", folder, error.message());
  if (files.empty()) Fail("%s: the folder has no .jsonl, .json, .csv, .tsv or .log file", folder);
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> ListTraceFiles(const std::vector<std::string>& paths) {
  if (paths.empty()) Fail("give a trace: a file, a folder, or - for standard input");
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (path != "-" && std::filesystem::is_directory(path, error)) {
      std::ranges::move(TraceFilesIn(path), std::back_inserter(files));
    } else {
      files.push_back(path);
    }
  }
  return files;
}

void WarnOfRepeatedFiles(const std::vector<std::string>& files, Collector& collector) {
  std::set<std::filesystem::path> seen;
  for (const std::string& file : files) {
    std::error_code error;
    const std::filesystem::path path = std::filesystem::canonical(file, error);
    if (!error && !seen.insert(path).second) {
      collector.Warn(file + " is named more than once, and its requests count each time");
    }
  }
}

// 0 if any size is unknown, as a pipe's is.
double TotalSize(const std::vector<std::string>& files) {
  double total = 0;
  for (const std::string& file : files) {
    std::error_code error;
    total += static_cast<double>(std::filesystem::file_size(file, error));
    if (error) return 0;
  }
  return total;
}

// Passes over titles, or the start of a server's log, to a line that a reader knows. Returns what
// is wrong if there is none.
std::optional<std::string> ReadLines(Lines& lines, Collector& collector) {
  constexpr std::int64_t kMostTitleLines = 100;
  constexpr std::int64_t kMostLogLines = 1'000'000;
  const bool json = IsJson(lines.Head());
  if (json && IsJsonDocument(lines.Head())) lines.set_limit(kMaxDocumentBytes);
  bool only_comments = true;  // so far
  std::optional<std::string> fault;
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (lines.number() > kMostLogLines) break;
    if (Trimmed(*line).empty()) continue;
    if (!json && ReadSglangLog(*line, lines, collector)) return std::nullopt;
    if (json || (only_comments && IsJson(*line))) {
      ReadJson(*line, lines, collector);
      return std::nullopt;
    }
    only_comments &= line->starts_with('#') || line->starts_with("//");
    if (lines.number() <= kMostTitleLines && ReadCsv(*line, lines, collector)) return std::nullopt;
    if (fault) continue;
    fault = absl::StrFormat(
        "%d: this is not JSON, and no header names the prompt and output lengths; give --columns "
        "prompt=NAME,output=NAME,time=NAME. The file opens with: %.200s",
        lines.number(), *line);
  }
  return fault;
}

void ReadSource(const std::string& name, std::unique_ptr<ByteSource> source, Collector& collector) {
  collector.BeginFile(name);
  std::optional<Lines> lines;
  std::optional<std::string> fault;
  try {
    fault = ReadLines(lines.emplace(std::move(source)), collector);
  } catch (const Error& error) {
    Fail("%s:%d: %s", name, lines ? lines->number() : 1, error.what());
  }
  if (fault) Fail("%s:%s", name, *fault);
}

}  // namespace

std::shared_ptr<const Trace> ReadTrace(const std::vector<std::string>& paths,
                                       const ReadOptions& options) {
  Collector collector(options);
  const std::vector<std::string> files = ListTraceFiles(paths);
  WarnOfRepeatedFiles(files, collector);
  const double total = TotalSize(files);
  double done = 0;
  const auto on_read = [&](Bytes bytes) {
    if (done > 0 && done < total) {
      collector.Expect(done / total);
      if (options.progress) options.progress(done / total);
    }
    done += static_cast<double>(bytes);
  };
  for (const std::string& file : files) {
    ReadSource(file == "-" ? "<stdin>" : file, OpenFile(file, on_read), collector);
  }
  return std::make_shared<const Trace>(collector.Finish());
}

std::shared_ptr<const Trace> ParseTrace(std::string_view text, const ReadOptions& options,
                                        const std::string& name) {
  Collector collector(options);
  ReadSource(name, OpenText(text), collector);
  return std::make_shared<const Trace>(collector.Finish());
}

}  // namespace kvsim
