// The parts of the module kvsim._core. What users import is built on it, in kvsim/.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/settings.h"

namespace kvsim::python {

using namespace internal;

namespace nb = nanobind;

void BindPolicies(nb::module_& module);
void BindTraces(nb::module_& module);
void BindResults(nb::module_& module);
void BindJobs(nb::module_& module);
void BindCommands(nb::module_& module);
void BindTesting(nb::module_& module);

// Settings cross as (name, text), and documents as JSON text.
using SettingTexts = std::vector<std::pair<std::string, std::string>>;
Settings FromTexts(const SettingTexts& texts);
SettingTexts ToTexts(const Settings& settings);
std::string Dump(const Json& json);

// Throws Error if Python raised kvsim.Error, so that it is reported as one, with no traceback.
void RethrowIfOurs(const nb::python_error& error);

// Returns `call()`, which runs the package's own Python code.
template <typename Call>
auto FromPython(Call call) {
  try {
    return call();
  } catch (const nb::python_error& error) {
    RethrowIfOurs(error);
    throw;
  }
}

// A Python object that any thread may copy or drop without the GIL.
template <typename T>
std::shared_ptr<T> Share(T value) {
  return {new T(std::move(value)), [](const T* held) {
            const nb::gil_scoped_acquire gil;
            delete held;
          }};
}

}  // namespace kvsim::python
