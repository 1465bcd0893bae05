// Models that send a token through the same layers several times.
#include "model/caches.h"
#include "model/config/config.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kMaxPasses = 8;

}  // namespace

std::int64_t PassesThrough(const Fields& text, std::int64_t layer, std::int64_t layers) {
  // HRM's lower stack runs several times for each run of its upper one.
  if (text.Has("H_cycles")) {
    const std::int64_t upper = text.Int("H_cycles", kMaxCachesInLayer);
    return 2 * layer < layers ? upper * text.Int("L_cycles", kMaxCachesInLayer / upper) : upper;
  }
  if (const auto loop = text.Child("loop_config")) {
    loop->Dismiss({"gate_rank", "is_varloop"});
    const std::int64_t usual = loop->Int("num_passes", kMaxPasses);
    const std::int64_t passes =
        text.Has("loop_num_passes") ? text.Int("loop_num_passes", kMaxPasses) : usual;
    const std::int64_t end = loop->Int("core_end", layers);
    return loop->Int("core_start", end) <= layer && layer < end ? passes : 1;
  }
  const std::string_view key =
      text.Spelling({"total_ut_steps", "n_recurrent_loops", "loop_num", "num_loops"});
  if (!text.Has(key)) return 1;
  const std::int64_t first = text.IntOr("n_input_layers", 0, layers);
  const std::int64_t last = text.IntOr("n_output_layers", 0, layers - first);
  const std::int64_t end = first + text.IntOr("n_recurrent_layers", layers - first - last);
  return first <= layer && layer < end ? text.Int(key, kMaxPasses) : 1;
}

}  // namespace kvsim::internal
