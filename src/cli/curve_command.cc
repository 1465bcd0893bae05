#include "absl/strings/str_split.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "cli/batch_options.h"
#include "kvsim/report.h"
#include "settings/rows.h"

namespace kvsim::internal {
namespace {

constexpr Option kCurveOptions[] = {
    Recorded({"capacity", "SIZE,SIZE", "Cache sizes, such as 64GiB,1TiB. They need a model."}),
    Recorded({"capacity-blocks", "N,N",
              "Cache sizes in blocks. With neither, sizes that span the curve."}),
    kHtmlOption,
    kJobsOption,
};

std::vector<std::int64_t> CapacityList(const Invocation& call, std::string_view option,
                                       std::optional<std::int64_t> (*parse)(std::string_view)) {
  std::vector<std::int64_t> capacities;
  for (const std::string& list : call.Values(option)) {
    for (const std::string& text : std::vector<std::string>(absl::StrSplit(list, ','))) {
      capacities.push_back(parse(text).value_or(-1));
      if (capacities.back() < 0) Fail("--%s takes a list of sizes, got \"%s\"", option, text);
    }
  }
  return capacities;
}

int DrawCurve(Invocation& call) {
  OutputFile* const html = call.Open("html");
  HitCurveQuery query{.capacity_blocks = CapacityList(call, "capacity-blocks", ParseCount),
                      .capacity_bytes = CapacityList(call, "capacity", ParseSize)};
  if (call.settings.IsGiven(kSetting.eviction))
    query.evictions = {call.settings.Get(kSetting.eviction)};
  for (const auto& [name, values] : call.axes) {
    if (name == "eviction") {
      query.evictions = values;
    } else if (name == "block-size") {
      for (const std::string& value : values)
        query.block_sizes.push_back(Settings().Set(name, value).Int(name));
    } else {
      Fail("kvsim curve takes one value of --%s; only --block-size and --eviction take lists",
           name);
    }
  }
  ProgressBar progress;
  HitCurveResult result =
      HitCurve(call.Source(), call.settings, query, BatchOptionsOf(call, progress));
  call.Record(result.summary);
  if (html) html->Write(HtmlReport(result));
  call.Finish(result.summary, [&] { return TextReport(result); });
  call.reply.result = std::move(result);
  return 0;
}

}  // namespace

Command CurveCommand() {
  return {
      .name = "curve",
      .operands = "TRACE...",
      .summary =
          "Hit rate against cache size, by default for lru and belady at the trace's block size.",
      .example = "kvsim curve traces/agent.jsonl --model llama-3.1-8b --capacity 1GiB,8GiB",
      .settings = kForCurve,
      .takes_lists = true,
      .options = kCurveOptions,
      .run = DrawCurve};
}

}  // namespace kvsim::internal
