// Unlimited-OCR: every token reads the whole prompt, and only a window of the output.
#include "model/config/config.h"

namespace kvsim::internal {

void AddOutputWindows(const Fields& root, const Fields& text, Layout& layout) {
  if (!text.Has("kvsim_output_window")) return;
  Tokens window = root.IntOr("rswa_window", text.Int("kvsim_output_window"), kMaxTokens);
  // The second version keeps its router's keys as one more head, and its window is whole pages.
  const auto sparse = root.Child("sparse_attention_config");
  if (sparse && window > 0) {
    window = sparse->Int("sparse_local_block", 1024) * sparse->Int("sparse_block_size");
  }
  for (Layer& layer : layout.layers) {
    for (LayerCache& cache : layer) {
      if (cache.retention != Retention::kFull) continue;
      cache.output_window = window;
      cache.copied_heads = sparse ? 1 : 0;
    }
  }
}

}  // namespace kvsim::internal
