#include "model/hub.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

std::atomic<HubFetcher>& InstalledFetcher() {
  static std::atomic<HubFetcher> fetcher = nullptr;
  return fetcher;
}

// A mistyped path is not sent anywhere, and an id is safe to print in a command.
bool IsHubId(const std::string& model) {
  const auto in_id = [](char c) { return absl::ascii_isalnum(c) || Contains("-_./", c); };
  return std::ranges::count(model, '/') == 1 && absl::ascii_isalnum(model.front()) &&
         model.back() != '/' && std::ranges::all_of(model, in_id) && !model.ends_with(".json");
}

std::filesystem::path HubCacheFolder() {
  for (const auto& [variable, rest] : {std::pair("HF_HUB_CACHE", ""),
                                       {"HUGGINGFACE_HUB_CACHE", ""},
                                       {"HF_HOME", "hub"},
                                       {"XDG_CACHE_HOME", "huggingface/hub"},
                                       {"HOME", ".cache/huggingface/hub"}}) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') return std::filesystem::path(value) / rest;
  }
  return {};
}

std::optional<std::filesystem::path> CachedSnapshot(const std::string& id) {
  const std::filesystem::path repository =
      HubCacheFolder() / ("models--" + absl::StrReplaceAll(id, {{"/", "--"}}));
  std::error_code error;
  std::string revision;
  std::ifstream(repository / "refs/main") >> revision;
  if (exists(repository / "snapshots" / revision / "config.json", error)) {
    return repository / "snapshots" / revision;
  }
  std::optional<std::filesystem::path> found;
  for (const auto& snapshot :
       std::filesystem::directory_iterator(repository / "snapshots", error)) {
    if (!exists(snapshot.path() / "config.json", error)) continue;
    if (found)
      Fail("%s has several revisions and no main: give --model the folder of one",
           repository.string());
    found = snapshot.path();
  }
  return found;
}

}  // namespace

void SetHubFetcher(HubFetcher fetcher) { InstalledFetcher() = fetcher; }

std::optional<std::filesystem::path> FindInHubCache(const std::string& id) {
  if (const HubFetcher fetch = InstalledFetcher(); fetch != nullptr && IsHubId(id)) {
    if (const HubAnswer answer = fetch(id); !answer.folder.empty()) return answer.folder;
  }
  return CachedSnapshot(id);
}

std::string HubAdvice(const std::string& model) {
  if (!IsHubId(model)) return "Give --model its config.json or its Hub id; that wins over --serve.";
  if (const HubFetcher fetch = InstalledFetcher()) return fetch(model).failure;
  return absl::StrFormat(
      "This fetches what kvsim needs of it, without the weights:\n"
      "  hf download %s config.json model.safetensors.index.json hf_quant_config.json",
      model);
}

}  // namespace kvsim::internal
