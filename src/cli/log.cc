#include "cli/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <string>

#include "base/text_table.h"

namespace kvsim::internal {
namespace {

// Made at first use and not registered: a run with nothing to say pays nothing, and an embedding
// program's loggers are left alone.
spdlog::logger NewLogger(const std::string& pattern) {
  spdlog::logger logger("kvsim", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern(pattern);
  logger.set_level(spdlog::level::debug);
  return logger;
}

void LogWithLevel(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger = NewLogger("%l: %v");
  logger.log(level, spdlog::string_view_t(Printable(message)));
}

}  // namespace

void LogDebug(std::string_view message) { LogWithLevel(spdlog::level::debug, message); }

void LogWarning(std::string_view message) { LogWithLevel(spdlog::level::warn, message); }

void LogError(std::string_view message) {
  NewLogger("%v").log(spdlog::level::err, spdlog::string_view_t(Printable(message)));
}

}  // namespace kvsim::internal
