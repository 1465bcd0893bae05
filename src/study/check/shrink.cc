#include "study/check/shrink.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "kvsim/trace_shape.h"
#include "kvsim/trace_writer.h"
#include "settings/rows.h"
#include "settings/table.h"
#include "study/batch/command_line.h"
#include "study/batch/runs.h"
#include "study/check/minimize.h"
#include "study/metric/summary_json.h"
#include "study/trace/workload.h"

namespace kvsim::internal {
namespace {

// Does to the trace what the file that is written must already show: the choice of a time range,
// and all that reading it took.
void SettleTrace(Job& job) {
  job.trace = ShapeTrace(job.trace, TimeRangeOf(job.settings));
  job.settings.Unset(kSetting.start).Unset(kSetting.end);
  for (const Setting& row : ReadingSettings().rows) job.settings.Unset(row.name);
}

}  // namespace

std::string Shrinker::NewPath(std::string title) {
  constexpr std::size_t kLongestTitle = 200;
  std::size_t size = std::min(title.size(), kLongestTitle);
  while (size > 0 && (title[size] & 0xC0) == 0x80) --size;  // not within a UTF-8 character
  title.resize(size);
  std::ranges::replace_if(title, [](char c) { return c == '/' || absl::ascii_iscntrl(c); }, '_');
  std::string stem = title;
  for (int n = 2; !taken_.insert(stem).second; ++n) stem = absl::StrFormat("%s-%d", title, n);
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) Fail("%s: cannot write: %s", folder_, error.message());
  return std::filesystem::path(folder_) / (stem + ".jsonl");
}

ShrunkTrace Shrinker::Shrink(const Scenario& scenario, Job job, const Condition& failed) {
  OutputFile& file = outputs_.Open(NewPath(scenario.title));
  SettleTrace(job);
  const auto fails = [&](const std::shared_ptr<const Trace>& part) {
    const auto run =
        TryJob({.trace = part, .settings = job.settings, .models = job.models}, options_.replay)
            .run;
    if (!run) return false;
    try {
      const std::optional<double> value = NumberAt(*run, failed.metric);
      return value && !failed.Accepts(*value);
    } catch (const Error&) {
      return false;  // the metric went with the requests, as a priority's does
    }
  };
  const std::shared_ptr<const Trace> least = Minimize(job.trace, fails, options_.threads);
  WriteTrace(*least, [&file](std::string_view row) { file.Write(row); });
  file.Commit();
  return {.path = file.path(),
          .requests = std::ssize(least->requests),
          .command = ShellCommand("run", {file.path()}, GivenFlags(job.settings))};
}

}  // namespace kvsim::internal
