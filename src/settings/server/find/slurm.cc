// What a batch script's #SBATCH lines say of its servers.
#include <string>

#include "base/quantity.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/word_list.h"

namespace kvsim::internal {

void AddSlurmVariables(std::string_view script, Server& around, Findings& findings) {
  constexpr std::string_view kMark = "#SBATCH ";
  if (!Contains(script, kMark)) return;
  const auto set_count = [&](std::string_view names, std::string_view count) {
    if (!ParseCount(count)) return;
    for (const std::string_view name : SplitAt(' ', names)) {
      around.environment[std::string(name)] = count;
      findings.used_names.emplace(name);
    }
  };
  for (const std::string_view line : SplitAt('\n', script)) {
    if (!line.starts_with(kMark)) continue;
    const std::string_view option =
        Trimmed(line.substr(kMark.size(), line.find(" #") - kMark.size()));
    const std::string_view flag =
        option.substr(0, option.starts_with("--") ? option.find_first_of("= ") : 2);
    std::string_view value = Trimmed(option.substr(flag.size()));
    if (value.starts_with('=')) value.remove_prefix(1);
    if (IsOneOf(flag, "--nodes -N")) set_count("SLURM_NNODES SLURM_JOB_NUM_NODES", value);
    // A type of GPU may stand before the count.
    if (flag == "--gpus-per-node" || (flag == "--gres" && value.starts_with("gpu:")))
      set_count("SLURM_GPUS_ON_NODE SLURM_GPUS_PER_NODE", value.substr(value.rfind(':') + 1));
    if (flag == "--container-image") around.package = value;
    if (IsOneOf(flag, "--array -a"))
      findings.notes.emplace_back("the jobs of an array count once; see --replicas");
  }
}

}  // namespace kvsim::internal
