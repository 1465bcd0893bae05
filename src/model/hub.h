// Models named by their id on the Hugging Face Hub. The library itself only reads the local cache.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace kvsim::internal {

struct HubAnswer {
  std::string folder;   // that has the config.json; empty on failure
  std::string failure;  // why, as a sentence
};

// Brings a model's small files into the cache. It may be called from any thread.
using HubFetcher = HubAnswer (*)(const std::string& id);

// For a program that can download, as the Python package can. Call it before any model is loaded.
void SetHubFetcher(HubFetcher fetcher);

// The folder that has the config.json of "org/name": fetched, or found in the local cache.
std::optional<std::filesystem::path> FindInHubCache(const std::string& id);

// What to do about a --model that was not found.
std::string HubAdvice(const std::string& model);

}  // namespace kvsim::internal
