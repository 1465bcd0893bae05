// Scenario files as a gate for CI: what `kvsim check` does. docs/check.md describes the files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/batch.h"
#include "kvsim/condition.h"

namespace kvsim {

// How far a metric may drift from its stored value.
struct Tolerance {
  // Such as "+5%", "-2%", "+-1%" or "+3". Throws Error.
  static Tolerance Parse(std::string_view text);

  double Slack(double stored) const;
  bool Accepts(double stored, double actual) const;

  std::string text;  // as it was written
  double amount = 0;
  bool relative = false;
  bool limits_rise = true;
  bool limits_fall = true;
};

// One combination of one [[scenario]]'s settings.
struct Scenario {
  std::string title;  // the [[scenario]]'s name
  std::string name;   // unique in its file: the title, then the values that lists took
  std::string file;
  int line = 0;
  std::vector<std::string> trace_paths;
  Job job;
  // Those stated, then one for each way of turning work away that the scenario does not allow.
  std::vector<Condition> require;
  std::map<std::string, Tolerance> baseline;  // by metric
  int repeats = 0;
};

// Reads a scenario file and its traces. `overrides` win over the file's settings. Throws Error.
std::vector<Scenario> LoadScenarios(const std::string& file, const Settings& overrides = {});

struct CheckQuery {
  Settings overrides;
  bool update_baseline = false;
  std::optional<std::string> shrink_folder;
  // Told of each trace and model that the files name, before anything is run or written.
  std::function<void(const std::string& path)> on_input;
  // If set, a scenario also fails when this says where the real vLLM departs from its exact run.
  std::function<std::optional<std::string>(const Job&)> find_vllm_departure;
  // The same, for the real SGLang.
  std::function<std::optional<std::string>(const Job&)> find_sglang_departure;
};

// The first event in a run that bears on a failure.
struct FailureEvent {
  struct Involved {
    bool operator==(const Involved&) const = default;

    RequestId id = 0;
    Nanos arrival_ns = 0;
    Tokens prompt_tokens = 0;
    Tokens output_tokens = 0;
    std::string name;     // the log's own id, or else `id`
    std::string arrival;  // a time of day, if the log has dates
  };

  bool operator==(const FailureEvent&) const = default;

  std::string what;
  Nanos time_ns = 0;
  std::string time;            // a time of day, if the log has dates
  std::optional<int> replica;  // only in a fleet
  std::optional<std::int64_t> step;
  std::size_t requests_involved = 0;
  std::vector<Involved> requests;  // the first few of those
  std::optional<Ledger> ledger;    // free bytes read kNever in an unbounded pool
  Holders holders;
};

// The smallest trace that still fails.
struct ShrunkTrace {
  std::string path;
  std::int64_t requests = 0;
  std::string command;
};

// One thing that a scenario asks for, and whether it held.
struct Judgement {
  enum class Kind : std::uint8_t { kRequire, kBaseline, kVllm, kSglang };

  bool is_of_real_engine() const { return kind == Kind::kVllm || kind == Kind::kSglang; }

  Kind kind = Kind::kRequire;
  bool passed = true;
  std::string metric;
  std::string expected;
  double baseline = 0;  // of kBaseline
  double actual = 0;

  // The rest explains a failure.
  int repeat = 0;         // the first run that fails
  std::string departure;  // of a real engine
  std::string hint;
  std::optional<FailureEvent> event;
  std::string command;  // for a shell; it repeats that run
  std::optional<ShrunkTrace> shrunk;
};

struct ScenarioResult {
  enum class Verdict : std::uint8_t { kPassed, kFailed, kError };

  std::string name;
  std::string file;
  int line = 0;
  Verdict status = Verdict::kPassed;
  std::string error;
  std::vector<Judgement> checks;
  std::vector<std::string> warnings;
  Settings settings;  // the effective ones, unless there was an error
};

struct CheckResult {
  Json summary;  // the document that --json prints
  bool passed = false;
  // "FILE:LINE: cause" for each scenario that could not be judged. These are bad input, not
  // failures.
  std::vector<std::string> errors;
  std::vector<ScenarioResult> scenarios;
  std::vector<std::string> warnings;
  std::vector<std::string> baselines_written;
};

// Throws Error if a file cannot be read or written.
CheckResult Check(const std::vector<std::string>& files, const CheckQuery& query = {},
                  const BatchOptions& options = {});

}  // namespace kvsim
