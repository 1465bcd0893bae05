#include "study/calibrate/measured.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/fail.h"
#include "base/quantity.h"
#include "trace/input/cell_splitter.h"
#include "trace/input/lines.h"
#include "trace/rows/formats.h"

namespace kvsim::internal {
namespace {

constexpr std::array kMeasuredColumns = {"request", "arrival_ns", "first_token_ns", "finish_ns"};

struct MeasuredHeader {
  CellSplitter splitter;
  std::array<std::size_t, kMeasuredColumns.size()> cells{};
};

std::optional<MeasuredHeader> AsMeasuredHeader(std::string_view line) {
  for (const char separator : kCellSeparators) {
    MeasuredHeader header = {CellSplitter(separator)};
    header.splitter.Split(line);
    std::vector<std::string> cells;
    for (const std::string_view cell : header.splitter.cells()) cells.push_back(PlainName(cell));
    const auto once = [&](const char* name) {
      return std::ranges::count(cells, PlainName(name)) == 1;
    };
    if (!std::ranges::all_of(kMeasuredColumns, once)) continue;
    for (std::size_t i = 0; i < kMeasuredColumns.size(); ++i) {
      header.cells.at(i) =
          std::ranges::find(cells, PlainName(kMeasuredColumns.at(i))) - cells.begin();
    }
    return header;
  }
  return std::nullopt;
}

// None for an empty row, or for a request that did not finish.
std::optional<Measured> ReadMeasuredRow(std::string_view line, MeasuredHeader& header,
                                        std::size_t requests) {
  if (!header.splitter.Split(line)) Fail("a quote opens here and does not close");
  if (header.splitter.filled() == 0) return std::nullopt;
  const auto& cells = header.splitter.cells();
  std::array<double, kMeasuredColumns.size()> values{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (header.cells.at(i) >= cells.size()) Fail("this row has no %s", kMeasuredColumns.at(i));
    const std::string_view cell = cells[header.cells.at(i)];
    if (cell.empty() && i > 0) return std::nullopt;
    const std::optional<double> value = ParseReal(cell);
    if (!value || *value < 0 || *value > 0x1p63) {
      Fail("%s must be a number, 0 or more, got \"%.60s\"", kMeasuredColumns.at(i), cell);
    }
    values.at(i) = *value;
  }
  const auto [request, arrival, first_token, finish] = values;
  if (request >= static_cast<double>(requests) || request != std::floor(request)) {
    Fail("request must be a row of the trace, from 0 to %d, got %g", requests - 1, request);
  }
  if (first_token <= arrival || finish < first_token) {
    Fail("first_token_ns must come after arrival_ns and by finish_ns: all are times on one clock");
  }
  return Measured{static_cast<RequestId>(request), first_token - arrival, finish - arrival};
}

}  // namespace

std::vector<Measured> ReadMeasured(const std::string& path, std::size_t requests) {
  std::unique_ptr<ByteSource> file = OpenFile(path, [](Bytes) {});
  std::optional<Lines> lines;
  std::optional<MeasuredHeader> header;
  std::vector<Measured> rows;
  std::vector<bool> seen(requests);
  try {
    lines.emplace(std::move(file));
    while (const std::optional<std::string_view> line = lines->Next()) {
      if (!header) {
        header = AsMeasuredHeader(*line);
      } else if (const std::optional<Measured> row = ReadMeasuredRow(*line, *header, requests)) {
        if (seen[row->request]) Fail("request %d is listed twice", row->request);
        seen[row->request] = true;
        rows.push_back(*row);
      }
    }
  } catch (const Error& error) {
    Fail("%s:%d: %s", path, lines ? lines->number() : 1, error.what());
  }
  if (!header)
    Fail("%s:1: no header names request, arrival_ns, first_token_ns and finish_ns, each once",
         path);
  if (rows.empty()) Fail("%s:%d: no row has a request that finished", path, lines->last_number());
  return rows;
}

std::vector<Measured> LoggedTimes(const Trace& trace) {
  // Logs write 0 for a request that failed.
  const auto time = [](std::optional<Nanos> logged) {
    return logged > 0 ? std::optional<double>(logged) : std::nullopt;
  };
  std::vector<Measured> rows;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    const Measured row = {id, time(trace.log.ttft[id]), time(trace.log.latency[id])};
    if (row.ttft || row.latency) rows.push_back(row);
  }
  if (rows.empty()) {
    Fail(
        "no request has a measured time to first token or latency: name their fields with "
        "--columns, or give a file of times and the requests with --trace");
  }
  return rows;
}

}  // namespace kvsim::internal
