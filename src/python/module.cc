#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <nlohmann/json.hpp>

#include "kvsim/error.h"
#include "kvsim/version.h"
#include "model/hub.h"
#include "python/bindings.h"

namespace kvsim::python {

namespace {

HubAnswer FetchWithPython(const std::string& id) {
  const nb::gil_scoped_acquire gil;
  const nb::object answer = nb::module_::import_("kvsim.hub").attr("fetch")(id);
  auto [folder, failure] = nb::cast<std::pair<std::string, std::string>>(answer);
  return {std::move(folder), std::move(failure)};
}

}  // namespace

Settings FromTexts(const SettingTexts& texts) {
  Settings settings;
  for (const auto& [name, text] : texts) settings.Set(name, text);
  return settings;
}

SettingTexts ToTexts(const Settings& settings) {
  SettingTexts texts;
  for (const std::string& name : settings.Given()) texts.emplace_back(name, settings.ToText(name));
  return texts;
}

void RethrowIfOurs(const nb::python_error& error) {
  const nb::gil_scoped_acquire gil;
  if (error.matches(nb::module_::import_("kvsim._core").attr("Error"))) {
    throw Error(nb::str(error.value()).c_str());
  }
}

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace kvsim::python

NB_MODULE(_core, module) {
  namespace python = kvsim::python;
  // A policy class that outlives the interpreter's last collection is no leak of ours.
  nanobind::set_leak_warnings(false);
  const nanobind::exception<kvsim::Error> error(module, "Error", PyExc_ValueError);
  module.attr("VERSION") = kvsim::Version();
  kvsim::internal::SetHubFetcher(python::FetchWithPython);
  python::BindPolicies(module);
  python::BindTraces(module);
  python::BindResults(module);
  python::BindJobs(module);
  python::BindCommands(module);
  python::BindTesting(module);
}
