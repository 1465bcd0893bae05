#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "kvsim/report.h"
#include "kvsim/size.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {
namespace {

constexpr Option kSizeOptions[] = {
    {"layout-out", "FILE", "Write the model as a layout file, to edit or to keep."},
};

int SizeModel(Invocation& call) {
  OutputFile* const layout = call.Open("layout-out");
  const Json result = Size(call.settings);
  if (layout) {
    const Json file = LayoutToJson(ModelOf(call.settings));
    layout->Write(file.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');
  }
  call.Finish(result, [&] { return SizeReport(result); });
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
