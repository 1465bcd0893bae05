#include "trace/reader.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "kvsim/trace_reader.h"
#include "trace/input/cell_splitter.h"
#include "trace/input/trace_files.h"
#include "trace/syntax/readers.h"

namespace kvsim {

using namespace internal;

namespace {

// The line, if it is only names that could be those of columns.
std::string QuotedHeader(std::string_view line) {
  constexpr std::size_t kLongestShown = 200;
  line = line.substr(0, kLongestShown);
  for (const auto name : absl::StrSplit(ToAbsl(line), absl::ByAnyChar(ToAbsl(kCellSeparators)))) {
    if (MayBeLoggedText({name.data(), name.size()})) return "";
  }
  return absl::StrFormat(". The file opens with: %s", line);
}

// Passes over titles, or the start of a server's log, to a line that a reader knows. Returns what
// is wrong if there is none.
std::optional<std::string> ReadLines(Lines& lines, Collector& collector) {
  constexpr std::int64_t kMostTitleLines = 100;
  constexpr std::int64_t kMostLogLines = 1'000'000;
  const bool json = IsJson(lines.Head());
  if (json && IsJsonDocument(lines.Head())) lines.set_limit(kMaxDocumentBytes);
  ReadJsonLists(lines, collector);
  bool only_comments = true;  // so far
  std::optional<std::string> fault;
  while (const std::optional<std::string_view> line = lines.Next()) {
    if (!json && lines.number() > kMostLogLines) break;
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
        "prompt=NAME,output=NAME,time=NAME%s",
        lines.number(), QuotedHeader(*line));
  }
  return fault;
}

void ReadSource(const std::string& name, std::unique_ptr<ByteSource> source, Collector& collector) {
  collector.BeginFile(name);
  std::optional<Lines> lines;
  std::optional<std::string> fault;
  try {
    fault = ReadLines(lines.emplace(std::move(source)), collector);
  } catch (const NotATrace&) {
    throw;
  } catch (const Error& error) {
    Fail("%s:%d: %s", name, lines ? lines->number() : 1, error.what());
  }
  if (fault) throw NotATrace(absl::StrFormat("%s:%s", name, *fault));
  collector.EndFile();
}

// The files that a tool writes beside its trace.
class OtherFiles {
 public:
  void Add(const std::string& path, const std::string& fault) {
    if (names_.empty()) first_fault_ = fault;
    names_.push_back(std::filesystem::path(path).filename().string());
  }

  void Report(Collector& collector) {
    constexpr std::size_t kMostNamed = 8;
    if (names_.empty()) return;
    if (collector.rows() == 0) Fail("%s", first_fault_);
    const std::string count = FormatCount(std::ssize(names_), "file");
    if (names_.size() > kMostNamed) names_.resize(kMostNamed + 1), names_.back() = "...";
    collector.Warn(absl::StrFormat("passed over %s in which no request was found: %s", count,
                                   absl::StrJoin(names_, ", ")));
  }

 private:
  std::vector<std::string> names_;
  std::string first_fault_;
};

}  // namespace

Trace internal::ReadOwnTrace(const std::vector<std::string>& paths, const ReadOptions& options) {
  Collector collector(options);
  const std::vector<TraceFile> files = ListTraceFiles(paths);
  const double total = TotalSize(files);
  double done = 0;
  const auto on_read = [&](Bytes bytes) {
    if (done > 0 && done < total) {
      collector.Expect(done / total);
      if (options.progress) options.progress(done / total);
    }
    done += static_cast<double>(bytes);
  };
  OtherFiles others;
  for (const auto& [path, is_in_folder, is_repeat] : files) {
    if (is_repeat) {
      collector.Warn(path +
                     " is named more than once, and is read once; --rate-scale raises the load");
      continue;
    }
    const bool is_table = (is_in_folder || options.open_parquet) && IsParquet(path);
    // AIPerf writes the server's metrics so, beside its requests.
    if (is_table && !options.open_parquet && collector.rows() > 0) {
      others.Add(path, "");
      continue;
    }
    try {
      ReadSource(path == "-" ? "<stdin>" : path,
                 is_table && options.open_parquet ? OpenChunks(options.open_parquet(path))
                                                  : OpenFile(path, on_read),
                 collector);
    } catch (const NotATrace& fault) {
      if (!is_in_folder) throw;
      collector.ForgetFile();
      others.Add(path, fault.what());
    }
  }
  others.Report(collector);
  return collector.Finish();
}

std::shared_ptr<const Trace> ReadTrace(const std::vector<std::string>& paths,
                                       const ReadOptions& options) {
  return std::make_shared<const Trace>(ReadOwnTrace(paths, options));
}

std::shared_ptr<const Trace> ParseTrace(std::string_view text, const ReadOptions& options,
                                        const std::string& name) {
  Collector collector(options);
  ReadSource(name, OpenText(text), collector);
  return std::make_shared<const Trace>(collector.Finish());
}

}  // namespace kvsim
