#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "kvsim/test_cases.h"
#include "python/bindings.h"

namespace kvsim::python {

void BindTesting(nb::module_& module) {
  module.def("policy_rules", testing::PolicyRules);
  module.def("small_engine", [](Blocks blocks) { return ToTexts(testing::SmallEngine(blocks)); });
  module.def("find_miss", [](const std::string& summary, const std::string& condition) {
    return testing::FindMiss(Json::parse(summary), condition);
  });
  module.def(
      "find_breach",
      [](const std::string& rule, const SettingTexts& settings, const Policies& policies) {
        return testing::FindBreach(rule, FromTexts(settings), policies);
      },
      nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace kvsim::python
