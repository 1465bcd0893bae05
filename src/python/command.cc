// Python calls run the commands themselves, so that no flag or rule is declared twice.
#include "cli/command.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cli/arguments.h"
#include "cli/call.h"
#include "python/bindings.h"
#include "python/interrupt.h"
#include "python/result.h"
#include "study/size/with_vllm.h"

namespace kvsim::python {
namespace {

using Words = std::vector<std::string>;
// (summary, error) for each job, as JobResult has them.
using RunOnRay = std::function<std::vector<std::pair<std::string, std::string>>(
    const std::string& address, std::vector<Job>)>;
using FindDeparture = std::function<std::optional<std::string>(const std::string& engine, Job)>;

Embedder MakeEmbedder(const Policies& policies, const RunOnRay& run_on_ray,
                      const FindDeparture& find_departure, const VllmPlanner& plan_with_vllm) {
  const auto connect = [=](const std::string& address) -> Executor {
    return [=](const std::vector<Job>& jobs) {
      std::vector<JobResult> results;
      for (const auto& [summary, error] : FromPython([&] { return run_on_ray(address, jobs); })) {
        results.push_back({.summary = Json::parse(summary), .error = error});
      }
      return results;
    };
  };
  const auto find_in = [&](const std::string& engine) {
    return [=](const Job& job) { return FromPython([&] { return find_departure(engine, job); }); };
  };
  const auto plan = [=](const std::string& request) {
    return FromPython([&] { return plan_with_vllm(request); });
  };
  return {.policies = policies,
          .connect_to_ray = connect,
          .find_vllm_departure = find_in("vllm"),
          .find_sglang_departure = find_in("sglang"),
          .plan_with_vllm = plan};
}

// A keyword, with '-' for '_', and its texts.
using Keywords = std::vector<std::pair<std::string, Words>>;

Answer CallCommand(Embedder embedder, const std::string& name, const Words& operands,
                   const Keywords& keywords, std::shared_ptr<const Trace> trace) {
  ParsedFlags arguments{.operands = operands};
  for (const auto& [keyword, texts] : keywords) {
    arguments.flags.push_back({.name = keyword, .values = texts});
  }
  embedder.trace = std::move(trace);
  embedder.keeps_results = true;
  Reply reply = Interruptibly([&](const auto& poll) {
    embedder.poll = poll;
    return Call(CommandNamed(name), arguments, embedder);
  });
  return {.summary = Dump(reply.summary),
          .text = std::move(reply.text),
          .result = std::move(reply.result),
          .policies = embedder.policies};
}

// Whether a command sweeps lists of settings; and for each of its options, whether it is a switch.
std::pair<bool, std::map<std::string, bool>> UsageOf(const std::string& name) {
  const Command command = CommandNamed(name);
  std::map<std::string, bool> options;
  for (const Option& option : OptionsOf(command)) {
    options.emplace(option.name, option.placeholder.empty());
  }
  return {command.takes_lists, options};
}

}  // namespace

void BindCommands(nb::module_& module) {
  module.def("usage", UsageOf);
  nb::class_<Embedder>(module, "Embedder")
      .def(nb::new_(&MakeEmbedder))
      .def("call", CallCommand, nb::arg("command"), nb::arg("operands"), nb::arg("keywords"),
           nb::arg("trace").none())
      .def(
          "main",
          [](const Embedder& embedder, const Words& words) { return Main(words, embedder); },
          nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace kvsim::python
