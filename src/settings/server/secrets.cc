#include "settings/server/secrets.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "settings/word_list.h"

namespace kvsim::internal {

bool NamesASecret(std::string_view name) {
  return IsOneOf(absl::AsciiStrToLower(ToAbsl(name)),
                 "*key *keys *token *secret* *passw* *credential* *authorization* *auth");
}

bool IsSafeToShow(std::string_view word) {
  constexpr std::size_t kLongest = 64;
  constexpr std::ptrdiff_t kMostDigits = 2;
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || Contains("-_.<> ", c); };
  const std::string_view bare = word.substr(std::min(word.find_first_not_of("-<"), word.size()));
  return word.size() <= kLongest && std::ranges::all_of(word, in_name) &&
         std::ranges::none_of(word, absl::ascii_isupper) &&
         std::ranges::count_if(word, absl::ascii_isdigit) <= kMostDigits &&
         !IsOneOf(bare, "sk-* hf_* nvapi-* *secret*");
}

std::string WithoutCredentials(std::string_view text) {
  std::string clean;
  for (std::size_t at = text.find("://"); at != std::string_view::npos; at = text.find("://")) {
    clean += text.substr(0, at + 3);
    text.remove_prefix(at + 3);
    std::string_view url = text.substr(0, text.find_first_of("\" "));
    text.remove_prefix(url.size());
    // A password may hold any character, so the host starts after the last '@' that a path follows.
    const std::size_t user = url.substr(0, url.rfind('/')).rfind('@');
    if (user != std::string_view::npos) url.remove_prefix(user + 1);
    clean += url.substr(0, url.find_first_of("?#"));
  }
  return clean.append(text);
}

}  // namespace kvsim::internal
