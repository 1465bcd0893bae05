#include "base/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"

namespace kvsim::internal {
namespace {

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      diagonal =
          std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

// Whether each word of `name` is part of `choice`, as "ttft.p99" is of "latency.ttft_ms.p99".
bool Abbreviates(std::string_view name, const std::string& choice) {
  const std::vector<std::string> words =
      absl::StrSplit(std::string(name), absl::ByAnyChar("-_."), absl::SkipEmpty());
  return name.size() > 2 && !words.empty() && std::ranges::all_of(words, [&](const auto& word) {
           return absl::StrContains(choice, word);
         });
}

}  // namespace

std::string DidYouMean(std::string_view name, const std::vector<std::string>& choices,
                       std::string_view prefix) {
  name = name.substr(0, 200);
  const std::string* nearest = nullptr;
  std::size_t least = std::string::npos;
  for (const std::string& choice : choices) {
    const std::size_t distance = EditDistance(name, choice);
    const bool near =
        distance <= std::max<std::size_t>(2, name.size() / 3) || Abbreviates(name, choice);
    if (near && distance < least) {
      nearest = &choice;
      least = distance;
    }
  }
  return nearest ? absl::StrFormat("; did you mean %s%s?", prefix, *nearest) : "";
}

}  // namespace kvsim::internal
