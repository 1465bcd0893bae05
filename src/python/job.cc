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
#include "kvsim/error.h"
#include "kvsim/layout.h"
#include "python/bindings.h"
#include "python/interrupt.h"
#include "python/result.h"
#include "settings/rows.h"
#include "settings/table.h"
#include "study/batch/runs.h"
#include "study/deployment/model.h"
#include "study/metric/summary_json.h"

namespace kvsim::python {
namespace {

// The values given, the defaults, the warnings, and whether a server gave some.
using SettingsState = std::tuple<SettingTexts, SettingTexts, std::vector<std::string>, bool>;

SettingsState SettingsOf(const Job& job) {
  SettingTexts defaults;
  for (const std::string& name : SettingNames()) {
    if (job.settings.Has(name) && !job.settings.IsGiven(name)) {
      defaults.emplace_back(name, job.settings.ToText(name));
    }
  }
  return {ToTexts(job.settings), defaults, job.settings.warnings(), job.settings.from_server()};
}

Job MakeJob(std::shared_ptr<const Trace> trace, const SettingsState& state) {
  const auto& [given, defaults, warnings, from_server] = state;
  Job job = {.trace = std::move(trace), .settings = FromTexts(given)};
  for (const auto& [name, text] : defaults) job.settings.SetDefault(name, text);
  for (const std::string& warning : warnings) job.settings.AddWarning(warning);
  if (from_server) job.settings.set_from_server();
  return job;
}

std::optional<std::string> TextOf(const Job& job, const std::string& name) {
  return job.settings.Has(name) ? std::optional(job.settings.ToText(name)) : std::nullopt;
}

// The model that the job names, as a layout file's text. Nothing if it names none, or one that
// cannot be read here; its run then says why.
std::optional<std::string> LayoutText(const Job& job) {
  if (!job.settings.Has(kSetting.model)) return std::nullopt;
  try {
    return Dump(LayoutToJson(job.models ? job.models->Of(job.settings) : ModelOf(job.settings)));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// `layout_file` holds the job's LayoutText, and is read in place of the model's own files.
std::pair<std::string, std::string> Summarize(const Job& job, const Policies& policies,
                                              const std::optional<std::string>& layout_file) {
  Job local = job;
  if (layout_file) local.settings.Set(kSetting.model, *layout_file).Unset(kSetting.hf_overrides);
  Attempt attempt = TryJob(local, {.policies = policies});
  if (!attempt.run) return {Dump(nullptr), attempt.error};
  for (const std::string_view name : {kSetting.model.name, kSetting.hf_overrides.name}) {
    if (job.settings.Has(name)) attempt.run->settings.Set(name, job.settings.ToText(name));
  }
  return {Dump(ToJson(*attempt.run)), ""};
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
      .def("layout", LayoutText)
      .def("summarize", Summarize, nb::arg("policies"), nb::arg("layout_file").none(),
           nb::call_guard<nb::gil_scoped_release>())
      .def("run", RunWhole);
}

}  // namespace kvsim::python
