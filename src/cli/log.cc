#include "cli/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <string>

#include "base/text_table.h"

namespace kvsim::internal {
namespace {

// Keeps no logger: a run with nothing to say pays nothing, and a host program's are left alone.
void Log(spdlog::level::level_enum level, const std::string& pattern, std::string_view message) {
  spdlog::logger logger("kvsim", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern(pattern);
  logger.log(level, spdlog::string_view_t(Printable(message)));
}

}  // namespace

void LogWarning(std::string_view message) { Log(spdlog::level::warn, "%l: %v", message); }

void LogError(std::string_view message) { Log(spdlog::level::err, "%v", message); }

}  // namespace kvsim::internal
