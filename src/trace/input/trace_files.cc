#include "trace/input/trace_files.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <string_view>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/text.h"
#include "trace/input/byte_source.h"

namespace kvsim::internal {
namespace {

// A log's rotated parts end in a date, as in "host_0.log.2026-01-05_10".
bool IsNamedLikeTrace(const std::filesystem::path& path) {
  constexpr auto kEndings = std::to_array<std::string_view>(
      {".json", ".ndjson", ".csv", ".tsv", ".log", ".gz", ".zst", ".parquet"});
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
  if (files.empty())
    Fail("%s: the folder has no .jsonl, .json, .csv, .tsv, .log or .parquet file", folder);
  std::ranges::sort(files);
  return files;
}

// Nothing, unless the file is a BLIS header.
std::optional<bool> HeaderSaysAccumulate(const std::filesystem::path& path) {
  constexpr std::uintmax_t kLargestHeader = 1 << 20;
  std::error_code error;
  if (std::filesystem::file_size(path, error) > kLargestHeader) return std::nullopt;
  try {
    const YAML::Node header = YAML::LoadFile(path.string());
    if (!header.IsMap() || !header["trace_version"]) return std::nullopt;
    return header["session_context_growth"].as<std::string>("") == "accumulate";
  } catch (const YAML::Exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<TraceFile> ListTraceFiles(const std::vector<std::string>& paths) {
  if (paths.empty()) Fail("give a trace: a file, a folder, or - for standard input");
  std::vector<TraceFile> files;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : paths) {
    std::error_code error;
    const bool is_folder = path != "-" && std::filesystem::is_directory(path, error);
    for (const std::string& file : is_folder ? TraceFilesIn(path) : std::vector{path}) {
      const std::filesystem::path real = std::filesystem::canonical(file, error);
      files.push_back({file, is_folder, !error && !seen.insert(real).second});
    }
  }
  return files;
}

double TotalSize(const std::vector<TraceFile>& files) {
  double total = 0;
  for (const TraceFile& file : files) {
    std::error_code error;
    if (!file.is_repeat) total += static_cast<double>(std::filesystem::file_size(file.path, error));
    if (error) return 0;
  }
  return total;
}

bool IsParquet(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return false;
  std::string magic(kParquetMagic.size(), '\0');
  OpenFile(path, [](Bytes /*bytes*/) {})->Read(magic);
  return magic == kParquetMagic;
}

// The header is the one with the file's own name, or else any in its folder.
bool TurnsAccumulate(const std::string& path) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::absolute(path, error);
  std::set<bool> answers;
  for (std::filesystem::directory_iterator entry(file.parent_path(), error), end;
       !error && entry != end; entry.increment(error)) {
    const std::filesystem::path& other = entry->path();
    if (other.extension() != ".yaml" && other.extension() != ".yml") continue;
    const std::optional<bool> answer = HeaderSaysAccumulate(other);
    if (answer && file.filename().string().starts_with(other.stem().string() + ".")) return *answer;
    if (answer) answers.insert(*answer);
  }
  if (answers.size() > 1)
    Fail("the BLIS headers beside this file disagree; name its own as it is named, with .yaml");
  return answers.contains(true);
}

}  // namespace kvsim::internal
