// A command's result: its summary, its page, and its tables as NumPy arrays.
#include "python/result.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <type_traits>
#include <variant>

#include "base/fail.h"
#include "kvsim/report.h"
#include "kvsim/tables.h"
#include "python/bindings.h"
#include "python/interrupt.h"

namespace kvsim::python {
namespace {

template <typename T>
nb::object ToArray(std::vector<T> values) {
  auto* held = new std::vector<T>(std::move(values));
  const nb::capsule owner(held, [](void* p) noexcept { delete static_cast<std::vector<T>*>(p); });
  return nb::ndarray<nb::numpy, T>(held->data(), {held->size()}, owner).cast();
}

nb::object ToArray(const std::vector<std::string_view>& texts) {
  nb::list list;
  for (const std::string_view text : texts) list.append(nb::str(text.data(), text.size()));
  return list;
}

// A dict of arrays, in which `row_at(i)` gives row i.
template <typename Row, typename RowAt>
nb::dict ToArrays(const std::vector<TableColumn<Row>>& columns, std::size_t rows, RowAt row_at) {
  nb::dict arrays;
  for (const TableColumn<Row>& column : columns) {
    const auto fill = [&](const auto& read) {
      std::vector<decltype(read(row_at(0)))> values(rows);
      for (std::size_t i = 0; i < rows; ++i) values[i] = read(row_at(i));
      return ToArray(std::move(values));
    };
    arrays[column.name.c_str()] = std::visit(fill, column.read);
  }
  return arrays;
}

nb::dict ToArrays(const Table& table) {
  return ToArrays(table.columns, table.rows, [](std::size_t row) { return row; });
}

// A run keeps neither its steps nor a fleet's peaks. It is cheaper to repeat it for those who ask.
Replay ReplayAgain(const Answer& answer, ReplayOptions options) {
  const RunResult& run = RunOf(answer);
  options.policies = answer.policies;
  Replay again = Interruptibly([&](const auto& poll) {
    options.on_progress = [&](std::int64_t /*ended*/) { poll(); };
    return ReplayTrace(*run.trace, run.config, options);
  });
  if (!std::ranges::equal(again.outcomes, run.replay.outcomes, {}, &Outcome::finish,
                          &Outcome::finish)) {
    Fail("the run was repeated to make this table, and differed; its policy must be deterministic");
  }
  return again;
}

RunResult WithPeaks(const Answer& answer) {
  RunResult run = RunOf(answer);
  const std::vector<Interval>& timeline = run.replay.timeline;
  if (run.config.all_ranks() > 1 && !timeline.empty()) {
    run.replay = ReplayAgain(answer, {.interval = timeline[0].duration, .timeline_peaks = true});
  }
  return run;
}

nb::dict StepArrays(const Answer& answer) {
  std::vector<StepRecord> steps;
  steps.reserve(RunOf(answer).replay.total.steps);
  ReplayAgain(answer, {.on_step = [&](const StepRecord& step) { steps.push_back(step); }});
  return ToArrays(StepColumns(), steps.size(),
                  [&](std::size_t row) -> const StepRecord& { return steps[row]; });
}

std::optional<std::string> Page(const Answer& answer) {
  const std::any& result = answer.result;
  if (std::any_cast<RunResult>(&result)) return HtmlReport(WithPeaks(answer));
  return Interruptibly([&](const auto& poll) -> std::optional<std::string> {
    const BatchOptions options = {
        .replay = {.on_progress = [&](std::int64_t) { poll(); }, .policies = answer.policies}};
    const auto page_of = [&](auto study) {
      AddTimelines(study, options);
      return HtmlReport(study);
    };
    if (const auto* rows = std::any_cast<CompareResult>(&result)) return page_of(*rows);
    if (const auto* fit = std::any_cast<FitResult>(&result)) return page_of(*fit);
    if (const auto* curve = std::any_cast<HitCurveResult>(&result)) return HtmlReport(*curve);
    return std::nullopt;
  });
}

}  // namespace

const RunResult& RunOf(const Answer& answer) {
  const auto* run = std::any_cast<RunResult>(&answer.result);
  if (!run) Fail("only the result of a single run has tables");
  return *run;
}

void BindResults(nb::module_& module) {
  module.attr("NEVER") = kNever;
  nb::class_<Answer> answers(module, "Answer");
  BindLockstep(answers);
  answers.def_ro("summary", &Answer::summary)
      .def_ro("text", &Answer::text)
      .def("html", Page)
      .def("steps", StepArrays)
      .def("requests", [](const Answer& answer) { return ToArrays(RequestTable(RunOf(answer))); })
      .def("timeline",
           [](const Answer& answer) { return ToArrays(TimelineTable(WithPeaks(answer))); });
}

}  // namespace kvsim::python
