#include "model/step_time/expected_error.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_format.h"
#include "model/step_time/constants.h"

namespace kvsim::internal {

std::string ErrorClassOf(const Work& work) {
  return absl::StrFormat("%s on %s", work.experts > 0 ? "experts" : "dense",
                         work.serving.gpu->capability > 0 ? "nvidia" : "amd");
}

std::vector<std::string> TraitsOf(const Work& work) {
  const Serving& serving = work.serving;
  const PagingOptions& placement = serving.placement;
  std::vector<std::string> traits = {std::string(serving.gpu->name), std::string(serving.engine),
                                     std::string(FormatName(work.format)) + " matrices"};
  for (const auto& [holds, trait] : {
           std::pair(work.latent_layers > 0, "latent attention"),
           {work.selected.bytes > 0, "sparse attention"},
           {work.state_layers > 0, "recurrent states"},
           {work.experts > 0 && serving.gpu->link_gb_per_s == 0, "experts on a PCIe card"},
           {placement.tensor_parallel_size > 8, "tensor parallelism over 8"},
           {placement.pipeline_parallel_size > 1, "pipeline parallelism"},
           {work.experts > 0 && placement.data_parallel_size > 1, "data-parallel attention"},
           {placement.context_parallel_size > 1, "context parallelism"},
           {placement.speculative_tokens > 0, "speculation"},
       }) {
    if (holds) traits.emplace_back(trait);
  }
  return traits;
}

std::vector<std::string> Unmeasured(std::vector<std::string> traits) {
  const auto measured = StepTimeData().at("measured").get<std::vector<std::string>>();
  std::erase_if(traits,
                [&](const std::string& trait) { return std::ranges::count(measured, trait) > 0; });
  return traits;
}

ExpectedRange ExpectedRangeOf(const Work& work, std::size_t unmeasured) {
  const double widening = 1 + std::min(static_cast<double>(unmeasured), 2.0) / 2;
  const Json& ranges = StepTimeData().at("ranges").at(ErrorClassOf(work));
  const auto end = [&](const Json& factor) {
    return std::round(100 * std::pow(factor.get<double>(), widening)) / 100;
  };
  const auto range = [&](const char* metric) {
    return FactorRange{.low = end(ranges.at(metric).at(0)), .high = end(ranges.at(metric).at(1))};
  };
  return {.tpot = range("tpot"), .throughput = range("throughput"), .ttft = range("ttft")};
}

}  // namespace kvsim::internal
