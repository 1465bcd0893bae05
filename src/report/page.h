// The HTML report. C++ decides what it says; the scripts in page/ draw it.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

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

  // Puts the model and the GPUs in the subtitle, and what the bytes are summed over.
  void NameDeployment(const RunSummary& run);
  void NameDeployment(const std::string& text) { data_["deployment"] = text; }
  // The model, the GPUs, the pool and the step time, as DeploymentFacts gives them.
  void AddDeployment(const std::vector<const RunSummary*>& runs);
  void AddFacts(std::string_view title, const Facts& facts);

  // `tone` is "answer", "danger", "warning" or "caption". "answer lead" stresses the first line.
  void AddNotes(std::string_view tone, const Json& lines);
  // `best` are rows to mark, counted from 0 below the header.
  void AddTable(std::string_view title, std::string_view caption, Rows rows,
                const std::vector<std::size_t>& best = {});
  void AddAssumptions(const Json& lines);
  void AddSettings(const std::string& command, const Json& settings);

  std::string Html() const;

 private:
  Json data_;
};

// A series of a "lines" chart, whose `points` are yet to be added. In the units "ms" and "bytes",
// the page chooses the multiple.
Json NewSeries(std::string_view name, std::string_view style, std::string_view color,
               std::string_view help = "");

// The name of the `index`th of the colours that tell series apart.
std::string_view SeriesColor(std::size_t index);

}  // namespace kvsim::internal
