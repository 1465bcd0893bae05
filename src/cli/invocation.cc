#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "cli/command.h"

namespace kvsim::internal {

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
  return embedder.trace ? TraceSource(embedder.trace) : TraceSource(operands);
}

std::function<void(double)> Invocation::ShowReading(ProgressBar& progress) const {
  return [this, &progress](double share) {
    embedder.poll();
    progress.Show("reading", share);
  };
}

std::shared_ptr<const Trace> Invocation::ReadTrace(ProgressBar& progress) const {
  return embedder.trace ? embedder.trace : LoadTrace(operands, settings, ShowReading(progress));
}

BatchOptions Invocation::Batch() const {
  return {.replay = {.on_progress = [poll = embedder.poll](std::int64_t /*ended*/) { poll(); },
                     .policies = policies},
          .timelines = Has("html")};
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
  reply.summary = result;
  reply.prints_json = Has("json");
  if (embedder.keeps_results || (!reply.prints_json && !outputs.TakesStandardOutput())) {
    reply.text = Printable(text());
  }
}

}  // namespace kvsim::internal
