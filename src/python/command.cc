// Python calls run the commands themselves, so that no flag or rule is declared twice.
#include "cli/command.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "base/fail.h"
#include "cli/arguments.h"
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
      for (const auto& [summary, error] : FromPython([&] { return run_on_ray(address, jobs); })) {
        results.push_back({.summary = Json::parse(summary), .error = error});
      }
      return results;
    };
  };
  const auto find = [=](const Job& job) {
    return FromPython([&] { return find_vllm_departure(job); });
  };
  return {.policies = policies, .connect_to_ray = connect, .find_vllm_departure = find};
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

// Whether a command sweeps lists of settings; and for each of its options, whether it is a switch.
std::pair<bool, std::map<std::string, bool>> UsageOf(const std::string& name) {
  const std::vector<Command> commands = AllCommands();
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) Fail("kvsim has no command \"%s\"", name);
  std::map<std::string, bool> options;
  for (const Option& option : OptionsOf(*command)) {
    options.emplace(option.name, option.placeholder.empty());
  }
  return {command->takes_lists, options};
}

}  // namespace

void BindCommands(nb::module_& module) {
  module.def("usage", UsageOf);
  nb::class_<Host>(module, "Host")
      .def(nb::new_(&MakeHost))
      .def("call", CallCommand, nb::arg("words"), nb::arg("trace").none())
      .def(
          "main", [](const Host& host, const Words& words) { return Main(words, host); },
          nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace kvsim::python
