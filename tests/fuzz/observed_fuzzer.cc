// Reads any bytes as an engine's exported metrics.
#include <cstdint>

#include "kvsim/error.h"
#include "require.h"
#include "study/observed/engine_series.h"

namespace kvsim::internal {
namespace {

void FuzzSeries(std::string_view text) {
  for (const std::vector<Spans>& signal : RecogniseSeries("f", ReadSeries("f", text, 0)).signals) {
    for (const Spans& spans : signal) {
      Require(!spans.empty(), "a series that is kept says something");
      for (const Span& span : spans) Require(span.from < span.to, "a span has a length");
    }
  }
}

}  // namespace
}  // namespace kvsim::internal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    kvsim::internal::FuzzSeries({reinterpret_cast<const char*>(data), size});
  } catch (const kvsim::Error&) {
    return 0;
  }
  return 0;
}
