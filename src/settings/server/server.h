// What a pasted text says about its servers, before their flags are read. find/ fills these in, and
// read/ turns each into settings.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kvsim/json.h"
#include "settings/shell/words.h"

namespace kvsim::internal {

enum class ServerKind : std::uint8_t { kVllm, kSglang };

enum class ServerSide : std::uint8_t {
  kWhole,    // it does its own prefills
  kUnnamed,  // one side of a disaggregated deployment, but nothing says which
  kPrefill,
  kDecode,
};

// A flag that comes by name, from a config file, a chart's values or a log.
struct NamedValue {
  std::string name;
  Json value;
  std::string where;  // "FILE:LINE", if that is known
};

struct Server {
  // A copy that starts an engine.
  Server Running(ServerKind engine, Words words) const;

  ServerKind kind = ServerKind::kVllm;
  std::string name;     // of its service or workload
  std::string package;  // its image, or a pinned package such as "vllm==0.33.0"
  Words arguments;
  std::vector<NamedValue> values;  // the arguments win over these
  bool lists_defaults = false;     // `values` has every flag, given or not, as some logs do
  bool is_resolved = false;        // and as the engine has adjusted them
  std::map<std::string, std::string> environment;
  std::vector<std::pair<std::string, std::string>> mounts;  // a path inside it, and outside
  std::string model;                                        // that its platform downloads for it
  ServerSide side = ServerSide::kWhole;                     // by its labels
  std::optional<ServerSide> stands_in_for;  // it is read as this side, whatever its flags say
  std::optional<std::string> replicas;
  std::optional<std::int64_t> gpus;  // that its container is given
  std::int64_t slices = 1;           // copies of the whole set of workloads that it is in
  bool replicas_are_nodes = false;   // so several may make one engine
  bool is_alternative = false;       // it starts only under some condition
};

// The files that a pasted text names: those that it holds itself, and those beside it.
class PastedFiles {
 public:
  // With no folder, nothing is read from disk.
  explicit PastedFiles(std::optional<std::string> folder) : folder_(std::move(folder)) {}

  // A here-document, or an entry of a ConfigMap. It is found by the last part of its path.
  void Hold(const std::string& path, std::string text);
  const std::string* Held(const std::string& path) const;

  // Where `path` is on disk, if it is there.
  std::optional<std::string> Locate(const std::string& path) const;
  // Nothing if there is no such file. Throws Error if it cannot be read.
  std::optional<std::string> Read(const std::string& path, Bytes limit);

  const std::vector<std::string>& read_from_disk() const { return read_from_disk_; }

 private:
  std::optional<std::string> folder_;
  std::map<std::string, std::string> held_;
  std::vector<std::string> read_from_disk_;
};

struct Findings {
  void Add(Server server);
  // Counts the bytes of some text that is gone through again, or of a Server that is copied.
  // These and Add throw Error past a limit that no real deployment comes near.
  void Charge(std::size_t bytes);
  void Charge(const Server& server);

  PastedFiles files;
  std::vector<Server> servers;
  std::string routing;  // the policy of the router before them, by the router's own name for it
  bool has_no_prefill_side = false;  // so its engines serve whole requests, whatever their flags
  std::vector<std::string> notes;
  // Variables and flags that finding the servers has used or made, which are thus not ignored.
  std::set<std::string> used_names;
  std::size_t charged = 0;
};

std::string LastPartOf(std::string_view path);

// Where a path inside a container is on its host.
std::string OutsidePath(const std::string& path, const Server& server);

// A string's text, another value's JSON, or nothing for null.
std::string ValueText(const Json& value);

// The value at a path such as "spec.replicas"; null if there is none.
const Json& ValueAt(const Json& root, std::string_view path);

}  // namespace kvsim::internal
