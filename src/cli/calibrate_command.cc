#include "base/fail.h"
#include "cli/command.h"
#include "kvsim/calibrate.h"
#include "kvsim/report.h"
#include "kvsim/run.h"

namespace kvsim::internal {
namespace {

constexpr Option kCalibrateOptions[] = {
    {"trace", "TRACE...", "The trace that the engine was sent."},
};

int CalibrateClock(Invocation& call) {
  if (!call.Has("trace")) Fail("calibrate needs --trace, the requests that were measured");
  const Json result =
      Calibrate(call.operands.front(), LoadTrace(call.Values("trace"), call.settings),
                call.settings, call.Batch().replay);
  call.Finish(result, [&] { return CalibrationReport(result); });
  return 0;
}

}  // namespace

Command CalibrateCommand() {
  return {
      .name = "calibrate",
      .operands = "MEASURED.csv",
      .summary = "Fit --step-time to a real engine's times for each request.",
      .example = "kvsim calibrate requests.csv --trace trace.jsonl --model llama-3.1-8b --gpu h100",
      .settings = kForRun,
      .options = kCalibrateOptions,
      .run = CalibrateClock};
}

}  // namespace kvsim::internal
