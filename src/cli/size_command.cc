#include <nlohmann/json.hpp>

#include "cli/batch_options.h"
#include "cli/command.h"
#include "kvsim/report.h"
#include "study/size/with_vllm.h"

namespace kvsim::internal {
namespace {

constexpr Option kSizeOptions[] = {
    {"layout-out", "FILE", "Write the model as a layout file, to edit or to keep."},
    {"with-vllm", "",
     "Have the installed vLLM plan the cache, for a model that kvsim refuses. Needs the Python "
     "package."},
};

int SizeModel(Invocation& call) {
  OutputFile* const layout = call.Open("layout-out");
  ModelCache models;
  if (call.Has("with-vllm")) {
    const VllmPlanner planner = FromEmbedder(call.embedder.plan_with_vllm, "with-vllm");
    models.Add(call.settings, PlanWithVllm(call.settings, planner));
  }
  const SizeResult result = SizeDeployment(call.settings, models);
  if (layout) {
    const Json file = LayoutToJson(models.Of(call.settings));
    layout->Write(file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
  }
  call.Finish(SizeJson(result), [&] { return TextReport(result); });
  return 0;
}

}  // namespace

Command SizeCommand() {
  return {.name = "size",
          .summary = "Work out a model's cache, and how many sequences fit, with no trace.",
          .example = "kvsim size --model llama-3.1-8b --gpu h100 --tokens 8K,32K --batch 1,16",
          .settings = kForSize,
          .options = kSizeOptions,
          .run = SizeModel};
}

}  // namespace kvsim::internal
