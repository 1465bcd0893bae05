#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/text_file.h"
#include "kvsim/layout.h"
#include "model/layout_file.h"

namespace kvsim {

Layout UniformLayout(std::int64_t layers, std::int64_t kv_heads, std::int64_t head_dim,
                     std::optional<Tokens> sliding_window) {
  const LayerCache cache = {.retention = sliding_window ? Retention::kSliding : Retention::kFull,
                            .window = sliding_window.value_or(0),
                            .kv_heads = kv_heads,
                            .head_dim = head_dim,
                            .v_head_dim = head_dim};
  return {.name = "uniform", .layers = std::vector<Layer>(layers, {cache})};
}

Layout LoadLayout(const std::string& model) {
  const JsonFile file(model, ReadTextFile(model));
  return ReadLayoutFile(Fields(file));
}

}  // namespace kvsim
