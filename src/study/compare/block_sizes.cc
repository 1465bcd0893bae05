#include "study/compare/block_sizes.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kvsim/error.h"
#include "settings/rows.h"
#include "study/batch/grid.h"
#include "study/batch/paged_model.h"

namespace kvsim::internal {

void AddUsualBlockSizes(Job job, const Policies& policies, Sweep& sweep) {
  job.settings.Unset(kSetting.block_size);
  const Tokens multiple = PagedModelOf(job, policies).block_multiple;
  std::vector<std::string> sizes;
  for (Tokens size = std::max<Tokens>(16, multiple); size <= 256 || sizes.size() < 2; size *= 2) {
    sizes.push_back(std::to_string(size));
  }
  if (sweep.fixed.IsGiven(kSetting.block_size)) {
    const std::string given = sweep.fixed.ToText(kSetting.block_size);
    std::erase(sizes, given);
    sizes.insert(sizes.begin(), given);
  }
  sweep.Set(kSetting.block_size, sizes);
}

std::optional<Tokens> HoldPoolBytes(std::vector<Job>& jobs, const Policies& policies) {
  std::optional<Tokens> first_size;
  bool changed = false;
  for (Job& job : jobs) {
    const std::optional<Blocks> blocks = job.settings.Find(kSetting.num_gpu_blocks_override);
    if (!blocks) continue;
    try {
      const Tokens size = PagedModelOf(job, policies).placement.block_size;
      if (!first_size) first_size = size;
      if (size == *first_size) continue;
      Job at_first_size = job;
      at_first_size.settings.Set(kSetting.block_size, *first_size);
      const Bytes block_bytes = PagedModelOf(at_first_size, policies).paging.block_bytes;
      if (*blocks > kMaxPoolBytes / block_bytes) continue;
      job.settings.Set(kSetting.kv_cache_memory_bytes, *blocks * block_bytes);
      job.settings.Unset(kSetting.num_gpu_blocks_override);
      changed = true;
    } catch (const Error&) {
      continue;  // its run fails too, and says why
    }
  }
  return changed ? first_size : std::nullopt;
}

void NameByBlockSizeUsed(std::vector<ComparedRun>& runs, std::vector<Job>& jobs) {
  std::vector<ComparedRun> all_runs = std::exchange(runs, {});
  std::vector<Job> all_jobs = std::exchange(jobs, {});
  std::map<std::string, std::size_t> kept;            // by label
  std::map<std::size_t, std::vector<Tokens>> raised;  // the smaller sizes that a row stands for
  for (std::size_t i = 0; i < all_runs.size(); ++i) {
    ComparedRun& row = all_runs[i];
    const Tokens asked = row.run ? row.run->settings.Get(kSetting.block_size) : 0;
    const Tokens used = row.run ? row.run->pool.block_size : 0;
    for (Varied& varied : row.varied) {
      if (row.run && varied.name == kSetting.block_size.name) varied.value = used;
    }
    const auto [place, is_new] = kept.try_emplace(VariedLabel(row.varied), runs.size());
    if (asked != used) raised[place->second].push_back(asked);
    if (!is_new) continue;
    runs.push_back(std::move(row));
    jobs.push_back(std::move(all_jobs[i]));
  }
  for (const auto& [row, asked] : raised) {
    const std::optional<RunSummary>& run = runs[row].run;
    if (!run) continue;
    runs[row].marks[ComparedRun::Mark::kBlockSize] = absl::StrFormat(
        "asking for %s gives block size %d", absl::StrJoin(asked, " or "), run->pool.block_size);
  }
}

}  // namespace kvsim::internal
