// One run of a study, in a form that can go to another machine.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <tuple>

#include "kvsim/batch.h"
#include "kvsim/layout.h"
#include "python/bindings.h"
#include "python/interrupt.h"
#include "python/result.h"
#include "settings/table.h"

namespace kvsim::python {
namespace {

// The values given, the defaults, and the warnings.
using SettingsState = std::tuple<SettingTexts, SettingTexts, std::vector<std::string>>;

SettingsState SettingsOf(const Job& job) {
  SettingTexts defaults;
  for (const std::string& name : SettingNames()) {
    if (job.settings.Has(name) && !job.settings.IsGiven(name)) {
      defaults.emplace_back(name, job.settings.ToText(name));
    }
  }
  return {ToTexts(job.settings), defaults, job.settings.warnings()};
}

Job MakeJob(std::shared_ptr<const Trace> trace, const SettingsState& state) {
  const auto& [given, defaults, warnings] = state;
  Job job = {.trace = std::move(trace), .settings = FromTexts(given)};
  for (const auto& [name, text] : defaults) job.settings.SetDefault(name, text);
  for (const std::string& warning : warnings) job.settings.AddWarning(warning);
  return job;
}

std::optional<std::string> TextOf(const Job& job, const std::string& name) {
  return job.settings.Has(name) ? std::optional(job.settings.ToText(name)) : std::nullopt;
}

std::pair<std::string, std::string> Summarize(const Job& job, const Policies& policies) {
  const JobResult result = RunJob(job, {.policies = policies});
  return {Dump(result.summary), result.error};
}

Answer RunWhole(const Job& job, const Policies& policies) {
  RunResult run = Interruptibly([&](const auto& poll) {
    return Run(job.trace, job.settings,
               {.on_progress = [&](std::int64_t /*ended*/) { poll(); }, .policies = policies});
  });
  return {.summary = Dump(run.summary), .result = std::move(run), .policies = policies};
}

}  // namespace

void BindJobs(nb::module_& module) {
  nb::class_<Job>(module, "Job")
      .def(nb::new_(&MakeJob))
      .def_prop_ro("trace", [](const Job& job) { return job.trace; })
      .def_prop_ro("trace_key",
                   [](const Job& job) { return reinterpret_cast<std::uintptr_t>(job.trace.get()); })
      .def_prop_ro("settings", SettingsOf)
      .def("get", TextOf)
      .def("set", [](Job& job, const std::string& name,
                     const std::string& text) { job.settings.Set(name, text); })
      .def("summarize", Summarize, nb::call_guard<nb::gil_scoped_release>())
      .def("run", RunWhole);
  module.def("layout_json",
             [](const std::string& model) { return Dump(LayoutToJson(LoadLayout(model))); });
}

}  // namespace kvsim::python
