// The steps, requests and timeline tables of a run, as columns. CSV files and Python's arrays are
// both made from these. docs/results.md defines them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kvsim/run.h"

namespace kvsim {

// A missing value reads kNever in a column of integers, and NaN in one of reals.
template <typename Row>
struct TableColumn {
  using Integer = std::function<std::int64_t(const Row&)>;
  using Real = std::function<double(const Row&)>;
  using Text = std::function<std::string_view(const Row&)>;

  std::string name;
  std::variant<Integer, Real, Text> read;
};

// Steps are not kept: read each in ReplayOptions::on_step.
std::vector<TableColumn<StepRecord>> StepColumns();

// Rows are numbered from 0. It refers to the run that it was made from.
struct Table {
  std::size_t rows = 0;
  std::vector<TableColumn<std::size_t>> columns;
};

Table RequestTable(const RunResult& run);
Table TimelineTable(const RunResult& run);

}  // namespace kvsim
