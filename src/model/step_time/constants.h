// What real GPUs and engines reach. tools/fit-step-time fits constants.json to measurements.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "kvsim/json.h"
#include "model/step_time/work.h"

namespace kvsim::internal {

// The constants for one deployment. As a group's factors, those that it does not name stay 1.
struct Constants {
  // Shares of the data sheet's rates.
  double weight_read_share = 1;
  double expert_read_share = 1;
  double cache_read_share = 1;
  double dense_compute_share = 1;
  double expert_compute_share = 1;  // of what dense matrices reach
  double attention_compute_share = 1;
  double link_share = 1;
  double pcie_gb_per_s = 1;

  // The floors of small kernels, which tensor parallelism does not shrink.
  double step_us = 1;
  double layer_us = 1;
  double routed_expert_us = 1;  // in a layer, for each expert that a token is routed to
  double mixer_us = 1;          // more in a latent or state layer
  double collective_us = 1;
  double sample_us = 1;  // for each sequence, and 100,000 words of vocabulary

  // How often a layer reads or writes a token's activations between its matrix products.
  double activation_passes = 1;
  double expert_activation_passes = 1;  // more for each expert that it is routed to

  // The CPU.
  double launch_layer_us = 1;      // to launch a layer's kernels one by one
  double launch_experts_more = 1;  // the share that experts add to that
  double plan_us = 1;              // between steps, where planning does not overlap them
  double plan_sequence_us = 1;
  double request_us = 1;  // outside the engine
  double prompt_token_us = 1;
};

// The groups whose values apply to `work`, such as "base", "hopper" and "fp8".
std::array<std::string_view, 5> ConstantGroupsOf(const Work& work);

// A base value for each constant, and factors by GPU generation, kind of card, format and engine.
class ConstantTable {
 public:
  // `groups` is such as the "constants" of constants.json. Throws Error for an unknown name.
  explicit ConstantTable(const Json& groups);

  static const ConstantTable& BuiltIn();

  Constants For(const Work& work) const;

 private:
  std::map<std::string, Constants, std::less<>> groups_;
};

// The whole of constants.json.
const Json& StepTimeData();

}  // namespace kvsim::internal
