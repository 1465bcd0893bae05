#include "study/trace/workload.h"

#include <utility>

#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/run.h"
#include "settings/rows.h"
#include "trace/reader.h"
#include "trace/shape/shape.h"

namespace kvsim {

using namespace internal;

namespace {

void CheckSendTimes(const Trace& trace, const Settings& settings) {
  if (!trace.has_times && !settings.Has(kSetting.request_rate) &&
      !settings.Has(kSetting.max_concurrency)) {
    Fail(
        "%s: the trace has no times; give --request-rate or --max-concurrency, or name its time "
        "column with --columns time=NAME",
        trace.files.empty() ? "<rows>" : trace.files.front());
  }
}

}  // namespace

ReaderPlugins& internal::InstalledReaderPlugins() {
  static ReaderPlugins plugins;
  return plugins;
}

ReadOptions internal::ReadOptionsOf(const Settings& settings) {
  ReadOptions options{.format = settings.Find(kSetting.trace_format).value_or(""),
                      .block_size = settings.Find(kSetting.trace_block_size),
                      .columns = settings.Find(kSetting.columns).value_or(""),
                      .model = settings.Find(kSetting.trace_model).value_or(""),
                      .reuse_outputs = settings.Get(kSetting.reuse_outputs),
                      .skip_bad_rows = settings.Get(kSetting.skip_bad_rows),
                      .show_text = settings.Find(kSetting.show_text).value_or(false),
                      .open_parquet = InstalledReaderPlugins().open_parquet};
  if (const std::optional<std::string> name = settings.Find(kSetting.tokenizer)) {
    const auto& load = InstalledReaderPlugins().load_tokenizer;
    if (!load)
      Fail("--tokenizer needs the Python package's kvsim command, with transformers installed");
    options.tokenizer = load(*name);
  }
  if (const std::optional<std::string> unit = settings.Find(kSetting.time_unit)) {
    options.time_unit = ParseDuration("1" + *unit);
  }
  return options;
}

ShapeOptions internal::TimeRangeOf(const Settings& settings) {
  const auto date = [&](const DurationSetting& row) {
    return settings.Has(row) && !settings.Find(row) ? settings.ToText(row) : "";
  };
  return {.start = settings.Find(kSetting.start).value_or(0),
          .end = settings.Find(kSetting.end),
          .start_date = date(kSetting.start),
          .end_date = date(kSetting.end),
          .spread_arrivals = settings.Find(kSetting.spread_arrivals)};
}

ShapeOptions internal::ShapeOptionsOf(const Settings& settings) {
  ShapeOptions options = TimeRangeOf(settings);
  options.shared_prefix_tokens = settings.Get(kSetting.shared_prefix_tokens);
  options.request_rate = settings.Find(kSetting.request_rate);
  options.rate_scale = settings.Get(kSetting.rate_scale);
  options.jitter = settings.Get(kSetting.jitter);
  options.seed = static_cast<std::uint64_t>(settings.Get(kSetting.seed));
  return options;
}

Trace internal::LoadOwnTrace(const std::vector<std::string>& paths, const Settings& settings,
                             std::function<void(double)> progress) {
  ReadOptions options = ReadOptionsOf(settings);
  options.progress = std::move(progress);
  return ReadOwnTrace(paths, options);
}

std::shared_ptr<const Trace> LoadTrace(const std::vector<std::string>& paths,
                                       const Settings& settings,
                                       std::function<void(double)> progress) {
  return std::make_shared<const Trace>(LoadOwnTrace(paths, settings, std::move(progress)));
}

Trace internal::ShapeForReplay(Trace trace, const Settings& settings) {
  CheckSendTimes(trace, settings);
  return ShapeOwnTrace(std::move(trace), ShapeOptionsOf(settings));
}

std::shared_ptr<const Trace> internal::ShapeForReplay(std::shared_ptr<const Trace> trace,
                                                      const Settings& settings) {
  CheckSendTimes(*trace, settings);
  return ShapeTrace(std::move(trace), ShapeOptionsOf(settings));
}

std::shared_ptr<const Trace> internal::ShapeForExport(std::shared_ptr<const Trace> trace,
                                                      const Settings& settings) {
  const ShapeOptions options = ShapeOptionsOf(settings);
  if (options == ShapeOptions{.seed = options.seed}) return trace;
  trace = ShapeTrace(std::move(trace), options);
  if (trace->clock != TraceClock::kLogged) return trace;
  auto settled = std::make_shared<Trace>(*trace);
  settled->clock = TraceClock::kExact;
  return settled;
}

}  // namespace kvsim
