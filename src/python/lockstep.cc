// What --with-vllm and --with-sglang read of a run, to give a real engine the same job.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "kvsim/layout.h"
#include "python/bindings.h"
#include "python/result.h"

namespace kvsim::python {
namespace {

// Each group's block size, and its rules by their names in a layout file, in the engine's order.
nb::list Groups(const Answer& answer) {
  nb::list groups;
  for (const GroupKind& kind : RunOf(answer).config.cache.paging.kinds) {
    nb::dict rules;
    rules["kind"] = std::string(RetentionName(kind.retention));
    rules["window"] = kind.window;
    rules["output_window"] = kind.output_window;
    rules["checkpoint_alignment"] = kind.checkpoint_alignment;
    for (int i = 0; i < kind.groups; ++i) groups.append(nb::make_tuple(kind.block_size, rules));
  }
  return groups;
}

// How much later than its engine a request's client sees it end.
Nanos OutsideEngine(const Answer& answer, std::size_t index) {
  const RunResult& run = RunOf(answer);
  return run.config.step_time.OutsideEngine(run.trace->requests.at(index).prompt);
}

// Ids for a request's first tokens, equal where two requests' tokens are. The rest are its own.
std::vector<ChainId> SharedTokens(const Answer& answer, std::size_t index) {
  const RunResult& run = RunOf(answer);
  const Request& request = run.trace->requests.at(index);
  std::vector<ChainId> tokens(request.chain_tokens);
  auto end = tokens.end();
  for (ChainId id = request.chain; id != kNoChain; id = run.trace->chains[id].parent) {
    const auto start = tokens.begin() + run.trace->chains[id].start;
    std::fill(start, std::exchange(end, start), id);
  }
  if (!run.config.clients.reuse_outputs) {
    tokens.resize(std::min(request.chain_tokens, request.prompt));
  }
  return tokens;
}

// A request's true output length, and the cap that its client sends.
nb::tuple OutputAndCap(const Answer& answer, std::size_t index) {
  const RunResult& run = RunOf(answer);
  const Request& request = run.trace->requests.at(index);
  std::optional<Tokens> cap = run.config.clients.max_tokens;
  if (run.config.clients.exact_max_tokens) cap = request.output;
  if (request.max_tokens > 0) cap = request.max_tokens;
  return nb::make_tuple(request.output, cap);
}

}  // namespace

void BindLockstep(nb::class_<Answer>& answers) {
  answers.def("groups", Groups)
      .def("outside_engine_ns", OutsideEngine)
      .def("window_reach",
           [](const Answer& answer) { return RunOf(answer).config.sglang.pools.window_reach; })
      .def("output_and_cap", OutputAndCap)
      .def("shared_tokens", SharedTokens);
}

}  // namespace kvsim::python
