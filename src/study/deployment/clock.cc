#include "absl/strings/str_format.h"
#include "model/roofline.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {
namespace {

const Gpu& ClockGpu(const Settings& settings) {
  return FindGpu(settings.Has("gpu") ? settings.Text("gpu") : "h100");
}

}  // namespace

StepTime ClockOf(const Deployment& deployment, const Settings& settings) {
  StepTime time = settings.Is("step-time", "roofline")
                      ? Roofline(deployment.layout, deployment.placement, ClockGpu(settings),
                                 deployment.weights)
                      : ParseStepTime(settings.Text("step-time"));
  for (double* term :
       {&time.base, &time.per_token, &time.per_context_token, &time.per_cache_byte,
        &time.per_attention, &time.if_prefills, &time.if_decodes, &time.all_experts}) {
    *term *= settings.Real("step-time-scale");
  }
  if (settings.Is("step-time", "roofline")) time.expected = {.low = 0.85, .high = 1.15};
  return time;
}

ClockSummary DescribeClock(const Deployment& deployment, const Settings& settings) {
  const std::string& text = settings.Text("step-time");
  const double scale = settings.Real("step-time-scale");
  const std::string scaled = scale == 1 ? "" : absl::StrFormat(", times %g", scale);
  ClockSummary clock = {.kind = text.substr(0, text.find(':')),
                        .calibrated = text != "roofline",
                        .description = text + scaled};
  if (text != "roofline") return clock;
  const std::string gpu(ClockGpu(settings).name);
  clock.gpu = gpu;
  clock.description =
      "roofline for " + gpu + (settings.Has("gpu") ? "" : " (assumed; name yours with --gpu)") +
      (deployment.weights ? "" : ", 8B parameters (assumed; see --weights)") + scaled;
  return clock;
}

}  // namespace kvsim::internal
