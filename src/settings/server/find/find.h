// Finds the servers in each kind of pasted text. `around` holds what a server inherits from where
// it stands: its image, environment, labels and count. All throw Error.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kvsim/json.h"
#include "settings/server/server.h"

namespace kvsim::internal {

// Of scripts within scripts and containers.
inline constexpr int kDeepestScript = 5;

// Tells the kinds apart. `name` is for messages.
void FindServers(std::string_view pasted, const std::string& name, Findings& findings);

// False, and finds nothing, if it is not a start-up log.
bool FindInLog(std::string_view text, Findings& findings);

bool IsDockerfile(std::string_view text);
void FindInDockerfile(std::string_view text, Findings& findings);

bool IsManifest(std::string_view text);
void FindInManifest(const std::string& text, const std::string& name, Findings& findings);

void FindInScript(std::string_view text, Server around, Findings& findings, int depth = 0,
                  const Words& arguments = {});

// Those that Slurm would set for a script with these #SBATCH lines.
void AddSlurmVariables(std::string_view script, Server& around, Findings& findings);

// Of systemd.
bool IsUnitFile(std::string_view text);
void FindInUnitFile(std::string_view text, Findings& findings, int depth = 0);

// Looks at one command. Returns whether it starts a server.
bool FindInCommand(const Words& words, const Server& around, Findings& findings, int depth = 0);

// A container whose image is `around.package`. With no entry point of its own, an engine's image
// gives the arguments to its server. Returns whether it starts one.
bool FindInContainer(const Words& entry_point, const Words& arguments, const Server& around,
                     Findings& findings, int depth = 0);

// The same, from the words after `docker run`.
bool FindInDockerRun(const Words& words, Server around, Findings& findings, int depth);

// Adds the NAME=VALUE lines of a file to a server's environment. False if there is no such file.
bool ReadEnvironmentFile(const std::string& path, Server& server, Findings& findings);
// The same, with a note if there is none.
void AddEnvironmentFile(const std::string& path, Server& server, Findings& findings);

// Adds "NAME=VALUE", or a "NAME" whose value is the caller's own.
void AddToEnvironment(std::string_view entry, Server& server);
// Adds "OUTSIDE:INSIDE[:MODE]".
void AddMount(std::string_view entry, Server& server);

// The engine that an image or a pinned package is named for.
std::optional<ServerKind> EngineOfPackage(std::string_view package);
// The engine that some of these flags give away.
std::optional<ServerKind> EngineOfFlags(const Words& words);

}  // namespace kvsim::internal
