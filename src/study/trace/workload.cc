#include "study/trace/workload.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/run.h"

namespace kvsim {

using namespace internal;

ReadOptions internal::ReadOptionsOf(const Settings& settings) {
  const auto text = [&](std::string_view name) {
    return settings.Has(name) ? settings.Text(name) : "";
  };
  ReadOptions options{.format = text("trace-format"),
                      .block_size = settings.OptionalInt("trace-block-size"),
                      .columns = text("columns"),
                      .model = text("trace-model"),
                      .reuse_outputs = settings.Bool("reuse-outputs"),
                      .skip_bad_rows = settings.Bool("skip-bad-rows")};

  if (settings.Has("time-unit"))
    options.time_unit = ParseDuration(absl::StrCat(1, text("time-unit")));
  return options;
}

ShapeOptions internal::ShapeOptionsOf(const Settings& settings) {
  ShapeOptions options{.start = settings.OptionalInt("start").value_or(0),
                       .end = settings.OptionalInt("end"),
                       .shared_prefix_tokens = settings.Int("shared-prefix-tokens"),
                       .spread_arrivals = settings.Bool("spread-arrivals"),
                       .rate_scale = settings.Real("rate-scale"),
                       .jitter = settings.Int("jitter"),
                       .seed = static_cast<std::uint64_t>(settings.Int("seed"))};

  if (settings.Has("request-rate")) options.request_rate = settings.Real("request-rate");
  return options;
}

std::shared_ptr<const Trace> LoadTrace(const std::vector<std::string>& paths,
                                       const Settings& settings,
                                       std::function<void(double)> progress) {
  ReadOptions options = ReadOptionsOf(settings);
  options.progress = std::move(progress);
  return ReadTrace(paths, options);
}

std::shared_ptr<const Trace> internal::ShapeForReplay(std::shared_ptr<const Trace> trace,
                                                      const Settings& settings) {
  if (!trace->has_times && !settings.Has("request-rate") && !settings.Has("max-concurrency")) {
    Fail(
        "%s: the trace has no times; give --request-rate or --max-concurrency, or name its time "
        "column with --columns time=NAME",
        trace->files.empty() ? "<rows>" : trace->files.front());
  }
  return ShapeTrace(std::move(trace), ShapeOptionsOf(settings));
}

}  // namespace kvsim
