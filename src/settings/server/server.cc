#include "settings/server/server.h"

#include <filesystem>

#include "base/fail.h"
#include "base/text.h"
#include "base/text_file.h"

namespace kvsim::internal {

Server Server::Running(ServerKind engine, Words words) const {
  Server server = *this;
  server.kind = engine;
  server.arguments = std::move(words);
  return server;
}

void PastedFiles::Hold(const std::string& path, std::string text) {
  held_[LastPartOf(path)] = std::move(text);
}

const std::string* PastedFiles::Held(const std::string& path) const {
  const auto found = held_.find(LastPartOf(path));
  return found == held_.end() ? nullptr : &found->second;
}

std::optional<std::string> PastedFiles::Locate(const std::string& path) const {
  if (!folder_ || path.empty()) return std::nullopt;
  std::error_code error;
  for (const std::filesystem::path& place : {std::filesystem::path(*folder_) / path, {path}}) {
    if (exists(place, error)) return place.string();
  }
  return std::nullopt;
}

std::optional<std::string> PastedFiles::Read(const std::string& path, Bytes limit) {
  if (const std::string* text = Held(path)) return *text;
  const std::optional<std::string> place = Locate(path);
  if (std::error_code error; !place || !std::filesystem::is_regular_file(*place, error)) {
    return std::nullopt;
  }
  return ReadTextFile(read_from_disk_.emplace_back(*place), limit);
}

void Findings::Add(Server server) {
  constexpr std::size_t kMostServers = 256;
  if (servers.size() == kMostServers) Fail("it starts over %d servers", kMostServers);
  servers.push_back(std::move(server));
}

void Findings::Charge(std::size_t bytes) {
  constexpr std::size_t kMostBytes = std::size_t{64} << 20;
  charged += bytes;
  if (charged > kMostBytes) Fail("it repeats too much to be read");
}

void Findings::Charge(const Server& server) {
  constexpr std::size_t kEntryBytes = 128;
  Charge(server.name.size() + server.package.size() + server.model.size());
  for (const auto& [name, value] : server.environment)
    Charge(kEntryBytes + name.size() + value.size());
  for (const auto& [inside, outside] : server.mounts)
    Charge(kEntryBytes + inside.size() + outside.size());
}

std::string LastPartOf(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string OutsidePath(const std::string& path, const Server& server) {
  for (const auto& [inside, outside] : server.mounts) {
    if ((path + '/').starts_with(inside + '/')) return outside + path.substr(inside.size());
  }
  return path;
}

std::string ValueText(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  return value.is_null() ? "" : value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

const Json& ValueAt(const Json& root, std::string_view path) {
  static const Json none;
  const Json* value = &root;
  for (const std::string_view key : SplitAt('.', path)) {
    const auto found = value->find(key);
    if (found == value->end()) return none;
    value = &*found;
  }
  return *value;
}

}  // namespace kvsim::internal
