// Python calls run the commands themselves, so that no flag or rule is declared twice.
#include "cli/command.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cli/host.h"
#include "python/bindings.h"
#include "python/interrupt.h"
#include "python/result.h"

namespace kvsim::python {
namespace {

using Words = std::vector<std::string>;
// (summary, error) for each job, as JobResult has them.
using RunOnRay = std::function<std::vector<std::pair<std::string, std::string>>(
    const std::string& address, std::vector<Job>)>;
using FindDeparture = std::function<std::optional<std::string>(Job)>;

Host MakeHost(const Policies& policies, const RunOnRay& run_on_ray,
              const FindDeparture& find_vllm_departure) {
  const auto connect = [=](const std::string& address) -> Executor {
    return [=](const std::vector<Job>& jobs) {
      std::vector<JobResult> results;
      for (const auto& [summary, error] : run_on_ray(address, jobs)) {
        results.push_back({.summary = Json::parse(summary), .error = error});
      }
      return results;
    };
  };
  return {
      .policies = policies, .connect_to_ray = connect, .find_vllm_departure = find_vllm_departure};
}

Answer CallCommand(Host host, const Words& words, std::shared_ptr<const Trace> trace) {
  Answer answer = {.policies = host.policies};
  host.trace = std::move(trace);
  host.take_report = [&](const Json& summary, std::string text) {
    answer.summary = Dump(summary);
    answer.text = std::move(text);
  };
  answer.result = Interruptibly([&](const auto& poll) {
    host.poll = poll;
    return RunCommandLine(words, host).result;
  });
  return answer;
}

// The flags that take no value, not even "true".
Words Switches(const std::string& name) {
  Words switches;
  for (const Command& command : AllCommands()) {
    for (const Option& option : command.options) {
      if (command.name == name && option.placeholder.empty()) switches.emplace_back(option.name);
    }
  }
  return switches;
}

}  // namespace

void BindCommands(nb::module_& module) {
  module.def("switches", Switches);
  nb::class_<Host>(module, "Host")
      .def(nb::new_(&MakeHost))
      .def("call", CallCommand, nb::arg("words"), nb::arg("trace").none())
      .def(
          "main", [](const Host& host, const Words& words) { return Main(words, host); },
          nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace kvsim::python
