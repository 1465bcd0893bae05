// What a batch script's #SBATCH lines say of its servers.
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/server/find/find.h"
#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

void SetCount(std::string_view names, std::string_view count, Server& around, Findings& findings) {
  if (!ParseCount(count)) return;
  for (const std::string_view name : SplitAt(' ', names)) {
    around.environment[std::string(name)] = count;
    findings.used_names.emplace(name);
  }
}

void ReadSlurmOption(std::string_view flag, std::string_view value, Server& around,
                     Findings& findings) {
  if (IsOneOf(flag, "--nodes -N"))
    SetCount("SLURM_NNODES SLURM_JOB_NUM_NODES", value, around, findings);
  for (const std::string_view resource : SplitAt(',', value)) {
    // A type of GPU may stand before the count.
    if (flag == "--gpus-per-node" || (flag == "--gres" && resource.starts_with("gpu:"))) {
      SetCount("SLURM_GPUS_ON_NODE SLURM_GPUS_PER_NODE", resource.substr(resource.rfind(':') + 1),
               around, findings);
    }
  }
  if (flag == "--container-image") around.package = value;
  if (IsOneOf(flag, "--array -a"))
    findings.notes.emplace_back("the jobs of an array count once; see --replicas");
}

}  // namespace

void AddSlurmVariables(std::string_view script, Server& around, Findings& findings) {
  if (!Contains(script, "#SBATCH ")) return;
  for (const std::string_view line : SplitAt('\n', script)) {
    if (!Trimmed(line).empty() && !Trimmed(line).starts_with('#')) return;  // as Slurm stops
    if (!line.starts_with("#SBATCH ")) continue;
    const std::string spaced = absl::StrReplaceAll(ToAbsl(line.substr(0, line.find(" #"))),
                                                   {{"=", " "}, {"\t", " "}, {" -N", " -N "}});
    const std::vector<std::string_view> words = SplitAt(' ', spaced);
    for (std::size_t i = 0; i + 1 < words.size(); ++i)
      ReadSlurmOption(words[i], words[i + 1], around, findings);
  }
}

}  // namespace kvsim::internal
