#include "kvsim/compare.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/version.h"
#include "study/batch/block_bytes.h"
#include "study/batch/command_line.h"
#include "study/batch/grid.h"
#include "study/batch/runs.h"
#include "study/compare/caveats.h"
#include "study/compare/verdict.h"

namespace kvsim {

using namespace internal;

namespace {

// A size that the user gave comes first, as the one that the others are held against.
void AddUsualBlockSizes(Sweep& sweep) {
  std::vector<std::string> sizes = {"16", "32", "64", "128", "256"};
  if (sweep.fixed.IsGiven("block-size")) {
    const std::string given = sweep.fixed.ToText("block-size");
    std::erase(sizes, given);
    sizes.insert(sizes.begin(), given);
  }
  sweep.Set("block-size", sizes);
}

// A pool in blocks means blocks of the first row's size. Rows with other blocks get the same bytes.
// Returns that size if any row was changed.
std::optional<Tokens> HoldPoolBytes(std::vector<Job>& rows, const Policies& policies) {
  std::optional<Tokens> first_size;
  bool changed = false;
  for (Job& row : rows) {
    if (!row.settings.Has("num-gpu-blocks-override")) continue;
    try {
      const Tokens size = AskedBlockSize(row.settings, policies);
      if (!first_size) first_size = size;
      if (size == *first_size) continue;
      const Bytes block_bytes = BlockBytesAt(*first_size, row.settings);
      const Blocks blocks = row.settings.Int("num-gpu-blocks-override");
      if (blocks > kMaxPoolBytes / block_bytes) continue;
      row.settings.Set("kv-cache-memory-bytes", absl::StrCat(blocks * block_bytes));
      row.settings.Unset("num-gpu-blocks-override");
      changed = true;
    } catch (const Error&) {
      continue;  // its run fails too, and says why
    }
  }
  return changed ? first_size : std::nullopt;
}

Json SpreadsOf(std::span<const JobResult> runs) {
  Json spreads = Json::object();
  for (const Measure& measure : Measures()) {
    const std::optional<Spread> spread = SpreadOf(runs, measure.metric);
    spreads[measure.metric] = spread ? ToJson(*spread) : Json();
  }
  return spreads;
}

// Each row's summary, or its error; with its `spread` where it was repeated.
Json RunRows(const std::vector<Job>& rows, int repeats, const BatchOptions& options) {
  const auto repeats_of = [&](std::size_t row) {
    return repeats == 0 && row == 0 ? kUsualRepeats : repeats;
  };
  std::vector<Job> batch;
  for (std::size_t i = 0; i < rows.size(); ++i) AddWithRepeats(rows[i], repeats_of(i), batch);
  std::vector<JobResult> results = RunBatch(batch, options);

  Json runs = Json::array();
  bool any_started = false;
  std::span<JobResult> rest = results;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span<JobResult> own = rest.first(1 + repeats_of(i));
    rest = rest.subspan(own.size());
    if (own[0].summary.is_null()) {
      runs.push_back({{"error", own[0].error}, {"settings", rows[i].settings.ToJson()}});
      continue;
    }
    Json spread = own.size() > 1 ? SpreadsOf(own) : Json();
    if (spread.is_null() && !any_started) {  // it stands in for a first row that could not start
      batch.clear();
      AddWithRepeats(rows[i], kUsualRepeats, batch);
      spread = SpreadsOf(RunBatch(batch, options));
    }
    any_started = true;
    runs.push_back(std::move(own[0].summary));
    if (!spread.is_null()) runs.back()["spread"] = std::move(spread);
  }
  if (!any_started) Fail("%s", results[0].error);
  return runs;
}

// A warning that only some rows have is left with them.
Json CommonWarnings(const Json& runs) {
  Json common;
  for (const Json& run : runs) {
    if (run.contains("error")) continue;
    const Json& own = run["warnings"];
    if (common.is_null()) common = own;
    std::erase_if(common.get_ref<Json::array_t&>(), [&](const Json& warning) {
      return std::count(own.begin(), own.end(), warning) == 0;
    });
  }
  return common;
}

// The effective values that all rows share, and the lists.
Json CommonSettings(const Json& runs, const Sweep& sweep) {
  Json common;
  for (const Json& run : runs) {
    if (run.contains("error")) continue;
    if (common.is_null()) common = run["settings"];
    for (const auto& [name, value] : common.items()) {
      if (run["settings"].value(name, Json()) != value) value = nullptr;
    }
  }
  Json settings = GivenFlags(sweep.fixed);
  for (const auto& [name, value] : common.items()) {
    if (!value.is_null()) settings[name] = value;
  }
  for (const Sweep::Axis& axis : sweep.axes) settings[axis.name] = axis.values;
  return settings;
}

}  // namespace

CompareResult Compare(TraceSource trace, Sweep sweep, int repeats, const BatchOptions& options) {
  if (sweep.axes.empty()) AddUsualBlockSizes(sweep);
  CompareResult result;
  std::vector<Json> varied;
  for (Settings& settings : Combinations(sweep)) {
    varied.push_back(VariedIn(settings, sweep));
    result.rows.push_back({.trace = trace.For(settings), .settings = std::move(settings)});
  }
  const std::optional<Tokens> held_at = HoldPoolBytes(result.rows, options.replay.policies);

  Json runs = RunRows(result.rows, repeats, options);
  for (std::size_t i = 0; i < runs.size(); ++i) runs[i]["varied"] = std::move(varied[i]);
  MarkRuns(runs, result.rows);
  std::vector<std::string> notes = CaveatsOn(runs);
  if (held_at) {
    notes.push_back(absl::StrFormat(
        "The pool is held equal in bytes across block sizes: --num-gpu-blocks-override counts "
        "blocks of %d tokens, as in the first row.",
        *held_at));
  }
  result.summary = {{"version", Version()},
                    {"warnings", CommonWarnings(runs)},
                    {"settings", CommonSettings(runs, sweep)},
                    {"repeats", repeats},
                    {"verdict", VerdictOn(runs)},
                    {"notes", notes},
                    {"runs", nullptr}};
  result.summary["runs"] = std::move(runs);

  Json flags = GivenFlags(sweep.fixed);
  for (const Sweep::Axis& axis : sweep.axes) flags[axis.name] = axis.values;
  if (repeats > 0) flags["repeats"] = repeats;
  result.command = ShellCommand("compare", result.rows[0].trace->files, flags);
  return result;
}

}  // namespace kvsim
