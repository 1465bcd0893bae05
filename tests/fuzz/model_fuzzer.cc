// Reads any bytes as a config or a layout. Either that is refused with an Error, or the model is
// written as a layout that reads back the same, and can be paged or is refused.
#include <cstdint>

#include "kvsim/error.h"
#include "kvsim/paging.h"
#include "model/config/config.h"
#include "model/layout_file.h"
#include "require.h"

namespace kvsim::internal {
namespace {

Layout ReadModel(std::string text) {
  const JsonFile file("model.json", std::move(text));
  const Fields root(file);
  return root.object().contains("cache_layers") ? ReadLayoutFile(root)
                                                : ReadConfig(root, std::nullopt);
}

void FuzzModel(std::string_view text) {
  Layout layout;
  try {
    layout = ReadModel(std::string(text));
    Require(PageLayout(layout, {}).block_bytes > 0, "a block has bytes");
  } catch (const Error&) {
    return;
  }
  Require(ReadModel(LayoutToJson(layout).dump()) == layout, "a layout reads back the same");
}

}  // namespace
}  // namespace kvsim::internal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  kvsim::internal::FuzzModel({reinterpret_cast<const char*>(data), size});
  return 0;
}
