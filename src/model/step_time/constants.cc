#include "model/step_time/constants.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string_view>

#include "base/fail.h"
#include "embedded/kStepTimeData.h"

namespace kvsim::internal {
namespace {

struct NamedConstant {
  std::string_view name;
  double Constants::* value;
};

constexpr auto kNamedConstants = std::to_array<NamedConstant>({
    {"weight_read_share", &Constants::weight_read_share},
    {"expert_read_share", &Constants::expert_read_share},
    {"cache_read_share", &Constants::cache_read_share},
    {"dense_compute_share", &Constants::dense_compute_share},
    {"expert_compute_share", &Constants::expert_compute_share},
    {"attention_compute_share", &Constants::attention_compute_share},
    {"link_share", &Constants::link_share},
    {"pcie_gb_per_s", &Constants::pcie_gb_per_s},
    {"step_us", &Constants::step_us},
    {"layer_us", &Constants::layer_us},
    {"routed_expert_us", &Constants::routed_expert_us},
    {"mixer_us", &Constants::mixer_us},
    {"collective_us", &Constants::collective_us},
    {"sample_us", &Constants::sample_us},
    {"activation_passes", &Constants::activation_passes},
    {"expert_activation_passes", &Constants::expert_activation_passes},
    {"launch_layer_us", &Constants::launch_layer_us},
    {"launch_experts_more", &Constants::launch_experts_more},
    {"plan_us", &Constants::plan_us},
    {"plan_sequence_us", &Constants::plan_sequence_us},
    {"request_us", &Constants::request_us},
    {"prompt_token_us", &Constants::prompt_token_us},
});

// AMD's generations are one group, as only one of them has been measured.
std::string_view GenerationOf(const Gpu& gpu) {
  if (gpu.capability == 0) return "cdna";
  if (gpu.capability < 89) return "ampere";
  if (gpu.capability < 90) return "ada";
  return gpu.capability < 100 ? "hopper" : "blackwell";
}

std::string_view CardOf(const Gpu& gpu) {
  if (gpu.gpu_class == GpuClass::kCapped) return "capped";
  if (gpu.gpu_class == GpuClass::kGeForce) return "geforce";
  return gpu.link_gb_per_s > 0 ? "module" : "pcie";
}

}  // namespace

std::array<std::string_view, 5> ConstantGroupsOf(const Work& work) {
  const Gpu& gpu = *work.serving.gpu;
  return {"base", GenerationOf(gpu), CardOf(gpu), FormatName(work.format), work.serving.engine};
}

ConstantTable::ConstantTable(const Json& groups) {
  for (const auto& group : groups.items()) {
    Constants& constants = groups_[group.key()];
    for (const auto& item : group.value().items()) {
      const auto* named = std::ranges::find(kNamedConstants, item.key(), &NamedConstant::name);
      if (named == kNamedConstants.end()) Fail("step time has no constant %s", item.key());
      constants.*named->value = item.value().get<double>();
    }
  }
}

const ConstantTable& ConstantTable::BuiltIn() {
  static const ConstantTable table(StepTimeData().at("constants"));
  return table;
}

Constants ConstantTable::For(const Work& work) const {
  Constants product;
  for (const std::string_view name : ConstantGroupsOf(work)) {
    const auto group = groups_.find(name);
    if (group == groups_.end()) continue;
    for (const NamedConstant& named : kNamedConstants) {
      product.*named.value *= group->second.*named.value;
    }
  }
  return product;
}

const Json& StepTimeData() {
  static const Json data = Json::parse(kStepTimeData[0].text);
  return data;
}

}  // namespace kvsim::internal
