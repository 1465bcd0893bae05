#include "settings/server/find/launches.h"

#include <algorithm>
#include <span>
#include <vector>

#include "settings/word_list.h"

namespace kvsim::internal {
namespace {

// What says where a server runs: all that stands before its flags, and its port.
Words PlaceOf(Words command, const Words& flags) {
  if (command.size() >= flags.size() &&
      std::ranges::equal(std::span(command).last(flags.size()), flags))
    command.resize(command.size() - flags.size());
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i].starts_with("--port=") || (i > 0 && flags[i - 1] == "--port"))
      command.push_back(flags[i]);
  }
  return command;
}

}  // namespace

void Launches::Add(const Words& command, std::size_t first, const ShellBranches& branches,
                   bool is_certain) {
  std::vector<Server>& servers = findings_.servers;
  if (servers.size() == first) return;
  const Server& server = servers[first];
  const Launch place(PlaceOf(command, server.arguments), server.environment);
  const bool is_new_command = commands_.emplace(command, server.environment).second;
  const bool is_new_place = places_.insert(place).second;
  const bool restarts = freed_places_.contains(place) || (branches.in_list() && !is_new_place);
  if (restarts && !is_new_command) servers.resize(first);
  for (Server& added : std::span(servers).subspan(first))
    added.is_alternative = added.is_alternative || restarts || !is_certain;

  const char* note = nullptr;
  if (restarts) {
    note = "a server that is started again counts once; see --replicas";
  } else if (branches.in_other_loop() || (branches.in_list() && !is_certain)) {
    note = "a server that starts in a loop counts once; see --replicas";
  } else if (command[0] == "srun") {
    note = "srun starts the server once for each task, and it counts once; see --replicas";
  } else if (branches.in_list() && count_ > 0) {
    note = "the servers that a loop starts are taken to run side by side";
  }
  if (note != nullptr) findings_.notes.emplace_back(note);
  ++count_;
}

bool Launches::NoteStop(const Words& command) {
  const std::span words =
      std::span(command).subspan(command[0] == "sudo" && command.size() > 1 ? 1 : 0);
  const bool stops =
      IsOneOf(words[0], "kill pkill killall") ||
      (IsOneOf(words[0], "docker podman") && words.size() > 2 && IsOneOf(words[1], "stop kill rm"));
  if (stops) freed_places_.merge(std::exchange(places_, {}));
  return stops;
}

}  // namespace kvsim::internal
