#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "cli/command.h"
#include "cli/log.h"

namespace kvsim::internal {
namespace {

std::string WithoutSpaces(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  return text;
}

}  // namespace

std::vector<std::string> Invocation::Values(std::string_view option) const {
  const auto found = options.find(option);
  return found == options.end() ? std::vector<std::string>() : found->second;
}

std::optional<std::string> Invocation::Value(std::string_view option) const {
  const std::vector<std::string> values = Values(option);
  if (values.empty()) return std::nullopt;
  return values.back();
}

std::optional<std::int64_t> Invocation::Count(std::string_view option, std::int64_t min,
                                              std::int64_t max) const {
  const std::optional<std::string> text = Value(option);
  if (!text) return std::nullopt;
  const std::optional<std::int64_t> count = ParseCount(*text);
  if (!count || *count < min || *count > max) {
    Fail("--%s must be a whole number from %s to %s, got \"%s\"", option, FormatCount(min),
         FormatCount(max), *text);
  }
  return count;
}

OutputFile* Invocation::Open(std::string_view option) {
  const std::optional<std::string> path = Value(option);
  if (path == "-" && Has("json")) Fail("--%s - and --json both need standard output", option);
  return path ? &outputs.Open(*path) : nullptr;
}

TraceSource Invocation::Source() const {
  return host.trace ? TraceSource(host.trace) : TraceSource(operands);
}

std::shared_ptr<const Trace> Invocation::ReadTrace(ProgressBar& progress) const {
  if (host.trace) return host.trace;
  return LoadTrace(operands, settings, [&](double share) {
    host.poll();
    progress.Show("reading", share);
  });
}

BatchOptions Invocation::Batch() const {
  return {.replay = {.on_progress = [poll = host.poll](std::int64_t /*ended*/) { poll(); },
                     .policies = policies}};
}

void Invocation::Record(Json& result) const {
  for (const std::string& name : recorded) {
    const std::vector<std::string> values = Values(name);
    if (!values.empty())
      result["settings"][name] = values.size() == 1 ? Json(values[0]) : Json(values);
  }
}

void Invocation::Finish(const Json& result, const std::function<std::string()>& text) {
  outputs.Commit();
  if (host.take_report) {
    host.take_report(result, Printable(text()));
    return;
  }
  std::string report;
  if (!Has("json") && !outputs.TakesStandardOutput()) report = Printable(text());
  const std::string on_screen =
      isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) ? WithoutSpaces(report) : "";
  for (const std::string& warning : result.value("warnings", std::vector<std::string>())) {
    if (!absl::StrContains(on_screen, WithoutSpaces(warning))) LogWarning(warning);
  }
  Print(Has("json") ? result.dump(2, ' ', false, Json::error_handler_t::replace) + '\n' : report);
}

}  // namespace kvsim::internal
