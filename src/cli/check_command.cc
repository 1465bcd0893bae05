#include "cli/batch_options.h"
#include "kvsim/report.h"

namespace kvsim::internal {
namespace {

constexpr Option kCheckOptions[] = {
    {"update-baseline", "", "Store the values that baseline tolerances are measured from."},
    {"junit", "FILE", "Write the results as JUnit XML."},
    {"shrink", "DIR",
     "Cut the trace of each failed require down to a few requests, as DIR/NAME.jsonl."},
    {"with-vllm", "",
     "Also run each scenario on the installed vLLM, and fail where it departs from kvsim. Needs "
     "the Python package's kvsim."},
    {"with-sglang", "", "The same, on the installed SGLang."},
    kJobsOption,
    kRayOption,
    kVerboseOption,
};

int CheckScenarios(Invocation& call) {
  OutputFile* const junit = call.Open("junit");
  CheckQuery query{.overrides = call.settings,
                   .update_baseline = call.Has("update-baseline"),
                   .shrink_folder = call.Value("shrink"),
                   .on_input = [&](const std::string& path) { call.outputs.Protect(path); }};
  if (call.Has("with-vllm")) {
    query.find_vllm_departure = FromEmbedder(call.embedder.find_vllm_departure, "with-vllm");
  }
  if (call.Has("with-sglang")) {
    query.find_sglang_departure = FromEmbedder(call.embedder.find_sglang_departure, "with-sglang");
  }
  ProgressBar progress;
  const CheckResult result = Check(call.operands, query, BatchOptionsOf(call, progress));
  progress.Erase();
  if (junit) junit->Write(JunitReport(result));
  call.Finish(result.summary, [&] { return TextReport(result); });
  call.reply.errors = result.errors;
  if (!result.errors.empty()) return 2;
  return result.passed ? 0 : 1;
}

}  // namespace

Command CheckCommand() {
  return {.name = "check",
          .operands = "FILE...",
          .summary = "Run the scenarios in TOML files as a gate for CI. Flags win over the files.",
          .example = "kvsim check tests/scenarios/starter.toml --junit results.xml",
          .settings = kForRun,
          .options = kCheckOptions,
          .run = CheckScenarios};
}

}  // namespace kvsim::internal
