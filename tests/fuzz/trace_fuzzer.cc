// Reads any bytes as a trace. Either that is refused with an Error, or the trace keeps the contract
// of kvsim/trace.h, as shaped too, and reads back the same once written.
#include <algorithm>
#include <cstdint>
#include <tuple>

#include "kvsim/error.h"
#include "kvsim/trace_reader.h"
#include "kvsim/trace_shape.h"
#include "kvsim/trace_writer.h"
#include "require.h"
#include "trace/assemble/turns.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

void CheckContract(const Trace& trace) {
  for (ChainId id = 0; id < std::ssize(trace.chains); ++id) {
    const auto [parent, start] = trace.chains[id];
    Require(parent == kNoChain ? start == 0 : parent < id && trace.chains[parent].start < start,
            "a chain comes after its parent");
  }
  for (const Request& request : trace.requests) {
    Require(request.arrival >= 0 && request.arrival <= kMaxTime, "arrivals are in range");
    Require(std::min(request.prompt, request.output) >= 1 &&
                std::max(request.prompt, request.output) <= kMaxTokens,
            "lengths are in range");
    Require(request.chain == kNoChain ? request.chain_tokens == 0
                                      : request.chain_tokens > trace.chains[request.chain].start,
            "a path reaches its last chain");
    Require(request.chain_tokens <= request.prompt + request.output, "a path fits its request");
  }
  Require(std::ranges::min(trace.requests, {}, &Request::arrival).arrival == 0, "time starts at 0");
  Require(DependencyOrder(trace).size() == trace.requests.size(), "no request waits for itself");
}

void CheckConversion(const Trace& trace) {
  constexpr Tokens kMostIds = 100'000;
  Tokens ids = 0;
  for (const Request& request : trace.requests) {
    ids += 1 + request.prompt / trace.block_size.value_or(kMaxTokens);
  }
  if (ids > kMostIds) return;
  std::string text;
  WriteTrace(trace, [&text](std::string_view row) { text += row; });
  const std::shared_ptr<const Trace> again = ParseTrace(text);
  const auto facts = [](const Request& request) {
    return std::tie(request.prompt, request.output, request.max_tokens, request.priority,
                    request.chain_tokens, request.session);
  };
  Require(std::ranges::equal(trace.requests, again->requests, {}, facts, facts), "same requests");
  Require(IdealHitTokens(trace, 1) == IdealHitTokens(*again, 1), "same sharing");
  Require(trace.dependencies.size() == again->dependencies.size(), "same dependencies");
}

// The first byte chooses the options.
void Fuzz(std::string_view input) {
  const auto chosen = [bits = input.front()](int bit) { return (bits >> bit & 1) != 0; };
  ReadOptions options{.reuse_outputs = chosen(0), .skip_bad_rows = chosen(1)};
  if (chosen(2)) options.block_size = 4;
  if (chosen(3)) options.time_unit = kSecond;
  std::shared_ptr<const Trace> trace;
  try {
    trace = ParseTrace(input.substr(1), options);
    CheckContract(*trace);
    trace = ShapeTrace(trace, {.start = chosen(4) ? 1 : 0,
                               .shared_prefix_tokens = chosen(5) ? 6 : 0,
                               .spread_arrivals = chosen(6)});
  } catch (const Error&) {
    return;
  }
  CheckContract(*trace);
  CheckConversion(*trace);
}

}  // namespace
}  // namespace kvsim::internal

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) kvsim::internal::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
