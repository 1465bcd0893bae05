#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "settings/server/server.h"
#include "settings/shell/branches.h"

namespace kvsim::internal {

// Tells which of the servers that one script starts run side by side, and so are replicas.
class Launches {
 public:
  explicit Launches(Findings& findings) : findings_(findings) {}

  std::int64_t count() const { return count_; }

  // For a command that has added the servers from `first` on.
  void Add(const Words& command, std::size_t first, const ShellBranches& branches, bool is_certain);
  // Returns whether the command stops a process or a container.
  bool NoteStop(const Words& command);

 private:
  using Launch = std::pair<Words, std::map<std::string, std::string>>;  // with its environment

  Findings& findings_;
  std::int64_t count_ = 0;
  std::set<Launch> commands_;
  std::set<Launch> places_;
  std::set<Launch> freed_places_;  // or so they may be
};

}  // namespace kvsim::internal
