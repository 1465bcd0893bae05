// The HTML report. C++ decides what it says; the scripts in page/ draw it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "kvsim/json.h"
#include "report/rows.h"

namespace kvsim::internal {

// All that it is given is shown as text, never as markup.
class Page {
 public:
  // `files` are the trace's.
  Page(std::string_view title, const Json& files);

  // `kind` names a function in page/page.js, whose parameters are `content`.
  void Add(std::string_view kind, std::string_view title, std::string_view caption, Json content);

  // `tone` is "answer", "warning" or "caption". "answer lead" stresses the first line.
  void AddNotes(std::string_view tone, const Json& lines);
  void AddTable(std::string_view title, std::string_view caption, Rows rows);
  void AddAssumptions(const Json& lines);
  void AddSettings(const std::string& command, const Json& settings);

  std::string Html() const;

 private:
  Json data_;
};

// A series of a "lines" chart, whose `points` are yet to be added.
Json NewSeries(std::string_view name, std::string_view style, std::string_view color,
               std::string_view help = "");

// The name of the `index`th of the colours that tell series apart.
std::string_view SeriesColor(std::size_t index);

}  // namespace kvsim::internal
