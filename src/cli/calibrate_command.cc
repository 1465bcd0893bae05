#include "cli/command.h"
#include "kvsim/calibrate.h"
#include "kvsim/report.h"
#include "kvsim/run.h"

namespace kvsim::internal {
namespace {

constexpr Option kCalibrateOptions[] = {
    {"trace", "TRACE...", "The requests that the engine was sent, if FILE has only their times."},
};

int CalibrateStepTime(Invocation& call) {
  const ReplayOptions options = call.Batch().replay;
  const Calibration result =
      call.Has("trace")
          ? FitStepTime(call.operands.front(), LoadTrace(call.Values("trace"), call.settings),
                        call.settings, options)
          : FitStepTime(LoadTrace(call.operands, call.settings), call.settings, options);
  call.Finish(CalibrationJson(result), [&] { return TextReport(result); });
  return 0;
}

}  // namespace

Command CalibrateCommand() {
  return {.name = "calibrate",
          .operands = "FILE",
          .summary = "Fit --step-time to a benchmark's result, or to a log with latencies.",
          .example = "kvsim calibrate vllm-bench.json --model llama-3.1-8b --gpu h100",
          .settings = kForRun,
          .options = kCalibrateOptions,
          .run = CalibrateStepTime};
}

}  // namespace kvsim::internal
