// Scenario files as a gate for CI: what `kvsim check` does. docs/check.md describes the files.
#pragma once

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
};

struct CheckResult {
  Json summary;  // the document that --json prints
  bool passed = false;
  // "FILE:LINE: cause" for each scenario that could not be judged. These are bad input, not
  // failures.
  std::vector<std::string> errors;
};

// Throws Error if a file cannot be read or written.
CheckResult Check(const std::vector<std::string>& files, const CheckQuery& query = {},
                  const BatchOptions& options = {});

}  // namespace kvsim
