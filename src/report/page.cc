#include "report/page.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "embedded/kPageFiles.h"
#include "kvsim/version.h"

namespace kvsim::internal {
namespace {

std::string PageFilesEndingIn(std::string_view extension) {
  std::string text;
  for (const EmbeddedFile& file : kPageFiles) {
    if (!file.name.ends_with(extension)) continue;
    // A source map is not embedded, and a browser's tools would go looking for it.
    text.append(absl::StrReplaceAll(std::string(file.text), {{"# sourceMappingURL=", " "}}) + "\n");
  }
  return text;
}

}  // namespace

Page::Page(std::string_view title, const Json& files) {
  std::string trace = files.empty() ? "a trace in memory" : files[0].get<std::string>();
  if (files.size() > 1) absl::StrAppendFormat(&trace, " and %d more", files.size() - 1);
  data_ = {{"title", title},
           {"subtitle", absl::StrFormat("%s, simulated by kvsim %s", trace, Version())},
           {"sections", Json::array()}};
}

void Page::Add(std::string_view kind, std::string_view title, std::string_view caption,
               Json content) {
  content.update({{"kind", kind}, {"title", title}, {"caption", caption}});
  data_["sections"].push_back(std::move(content));
}

void Page::NameDeployment(const RunSummary& run) {
  data_["deployment"] = absl::StrFormat("%s on %s", run.model.name, GpusText(run));
}

void Page::AddDeployment(const std::vector<const RunSummary*>& runs) {
  if (!runs.empty()) AddFacts("", DeploymentFacts(runs));
}

void Page::AddFacts(std::string_view title, const Facts& facts) {
  Json pairs = Json::array();
  for (const Fact& fact : facts) pairs.push_back(Json::array({fact.name, fact.text}));
  Add("facts", title, "", {{"facts", pairs}});
}

void Page::AddNotes(std::string_view tone, const Json& lines) {
  if (!lines.empty()) Add("notes", "", "", {{"tone", tone}, {"lines", lines}});
}

void Page::AddTable(std::string_view title, std::string_view caption, Rows rows,
                    const std::vector<std::size_t>& best) {
  constexpr std::size_t kMostRows = 1000;
  if (rows.size() > kMostRows + 1) {
    const std::string more = absl::StrFormat("%d more in --json", rows.size() - kMostRows - 1);
    rows.resize(kMostRows + 1);
    rows.push_back({more});
  }
  Add("table", title, caption, {{"rows", rows}, {"best", best}});
}

void Page::AddAssumptions(const Json& lines) {
  if (!lines.empty()) Add("notes", "Assumed", "", {{"tone", "caption"}, {"lines", lines}});
}

void Page::AddSettings(const std::string& command, const Json& settings) {
  Add("settings", "To repeat this", "", {{"command", command}, {"settings", settings}});
}

std::string Page::Html() const {
  // With no '<' in it, the data can neither end its element nor open a comment.
  const std::string data = absl::StrReplaceAll(
      data_.dump(-1, ' ', false, Json::error_handler_t::replace), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(PageFilesEndingIn(".html"), {{"{{style}}", PageFilesEndingIn(".css")},
                                                          {"{{script}}", PageFilesEndingIn(".js")},
                                                          {"{{data}}", data}});
}

Json NewSeries(std::string_view name, std::string_view style, std::string_view color,
               std::string_view help) {
  return {{"name", name},
          {"style", style},
          {"color", color},
          {"help", help},
          {"points", Json::array()}};
}

std::string_view SeriesColor(std::size_t index) {
  constexpr std::string_view kColors[] = {"blue", "orange", "green", "purple", "red", "sky", "ink"};
  return kColors[index % std::size(kColors)];
}

}  // namespace kvsim::internal
