// An audio encoder that listens as the model speaks, and so keeps windows in the same pool.
#include "model/config/config.h"

namespace kvsim::internal {

// Several frames make one token, whose row holds the heads of them all. The encoder's layers are
// spread evenly over the decoder's, as a pipeline splits both.
void AddCausalAudioEncoder(const Fields& root, const Fields& text, Layout& layout) {
  const Json* defaults = text.Find("kvsim_causal_audio");
  if (defaults == nullptr) return;
  const std::optional<Fields> written = root.Child("audio_config");
  if (!written) RefuseConfig(root, "audio_config", "is missing");
  const Fields encoder = written->WithDefaults(*defaults);
  const std::int64_t frames = root.WithDefaults(*defaults).Int("downsample_factor", 256);
  const LayerCache cache = {
      .retention = Retention::kSliding,
      .window = CeilDiv(encoder.Int("sliding_window", kMaxTokens - 1), frames) + 1,
      .kv_heads = frames * encoder.Int("num_attention_heads", kMaxWidth / frames),
      .head_dim = encoder.Int("head_dim"),
      .v_head_dim = encoder.Int("head_dim")};
  const std::int64_t count = encoder.Int("num_hidden_layers", kMaxLayers);
  for (std::int64_t i = 0; i < count; ++i) {
    layout.layers[i * std::ssize(layout.layers) / count].push_back(cache);
  }
}

}  // namespace kvsim::internal
