#include "model/checkpoint.h"

#include <fstream>

#include "base/fail.h"
#include "base/quantity.h"
#include "model/footprint.h"

namespace kvsim::internal {
namespace {

// An index lists every tensor and can take many megabytes, so parsing stops at the total.
std::optional<Bytes> IndexTotal(const std::filesystem::path& index) {
  struct Found {
    double bytes;
  };
  bool next = false;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (next && parsed.is_number()) throw Found{parsed.get<double>()};
    next = event == Json::parse_event_t::key && depth == 2 && parsed == "total_size";
    return event != Json::parse_event_t::key || next || (depth == 1 && parsed == "metadata");
  };
  try {
    if (Json::parse(std::ifstream(index), watch, /*allow_exceptions=*/false).is_discarded()) {
      Fail("%s:1: not valid JSON; mend it, or move the config out of its folder", index.string());
    }
  } catch (const Found& found) {
    if (found.bytes >= 1 && found.bytes <= kMaxWeightBytes) return static_cast<Bytes>(found.bytes);
  }
  return std::nullopt;
}

std::optional<Bytes> SafetensorsBytes(const std::filesystem::path& folder) {
  constexpr Bytes kLargestPointerFile = 1024;  // what Git LFS leaves in place of the weights
  std::error_code error;
  if (is_regular_file(folder / "model.safetensors.index.json", error)) {
    return IndexTotal(folder / "model.safetensors.index.json");
  }
  const auto bytes = static_cast<Bytes>(file_size(folder / "model.safetensors", error));
  return bytes > kLargestPointerFile ? std::optional(bytes) : std::nullopt;
}

}  // namespace

void MeasureWeights(const std::filesystem::path& folder, const Fields& config, Layout& layout) {
  std::optional<Bytes> bytes = SafetensorsBytes(folder);
  if (!bytes) return;
  if (!layout.weights) {
    layout.weights = {.bytes = *bytes, .active_parameters = *bytes / 2};
    return;
  }
  const auto estimate = static_cast<double>(layout.weights->bytes);
  const double ratio = static_cast<double>(*bytes) / estimate;
  // vLLM loads float32 at 16 bits, and some FP8 indexes count two bytes for each parameter.
  const bool halves = config.Text(config.Spelling({"dtype", "torch_dtype"})) == "float32" ||
                      layout.weights->activation_bits == 8;
  if (halves && ratio > 1.9 && ratio < 2.1) {
    layout.notes.emplace_back(
        "the weights are half of what the checkpoint states, as they are loaded");
    *bytes /= 2;
  } else if (ratio < 0.75 || ratio > 1.33) {
    layout.notes.push_back(absl::StrFormat(
        "the checkpoint states %s of weights, but its config implies %s; --weights overrides both",
        FormatBytes(*bytes), FormatBytes(estimate)));
  }
  Weights measured = ScaleWeights(*layout.weights, static_cast<double>(*bytes) / estimate);
  measured.bytes = *bytes;
  measured.estimated = false;
  layout.weights = measured;
}

}  // namespace kvsim::internal
