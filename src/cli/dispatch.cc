#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/call.h"
#include "cli/help.h"
#include "cli/log.h"
#include "kvsim/main.h"
#include "kvsim/version.h"
#include "policy/profile/profile.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr int kBadUsage = 2;

bool AsksForHelp(const std::string& word) { return word == "--help" || word == "-h"; }

std::string WithoutSpaces(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  return text;
}

// A warning that the report already shows on the same terminal is not logged again.
void Show(const Reply& reply) {
  const std::string on_screen =
      isatty(STDOUT_FILENO) && isatty(STDERR_FILENO) ? WithoutSpaces(reply.text) : "";
  for (const std::string& warning : reply.summary.value("warnings", std::vector<std::string>())) {
    if (!Contains(on_screen, WithoutSpaces(warning))) LogWarning(warning);
  }
  Print(reply.prints_json ? reply.summary.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'
                          : reply.text);
  for (const std::string& error : reply.errors) LogError(error);
}

// Returns the exit status. Throws Error.
int RunCommandLine(std::span<const std::string> words, const Embedder& embedder) {
  const bool help =
      std::ranges::any_of(words, AsksForHelp) || (!words.empty() && words[0] == "help");
  if (!words.empty() && words[0] == "help") words = words.subspan(1);
  const std::string first = words.empty() ? "" : words[0];
  const std::string both = words.size() > 1 ? first + " " + words[1] : first;
  if (first == "--version") {
    Print(absl::StrFormat("kvsim %s (follows %s)\n", Version(), FindEngineRelease().Followed()));
    return 0;
  }
  std::vector<std::string> names;
  bool is_group = false;  // such as "trace"
  for (const Command& command : AllCommands()) {
    names.emplace_back(command.name);
    is_group = is_group || command.name.starts_with(first + " ");
    if (command.name != first && command.name != both) continue;
    if (help) {
      Print(Help(command));
      return 0;
    }
    const Reply reply =
        Call(command, ParseWords(command, words.subspan(command.name == first ? 1 : 2)), embedder);
    Show(reply);
    return reply.status;
  }
  const std::string& asked = is_group ? both : first;
  const bool wants_overview =
      asked.empty() || AsksForHelp(first) || (is_group && (help || words.size() == 1));
  if (!wants_overview) {
    const std::string hint = DidYouMean(asked, names);
    Fail("kvsim has no command \"%s\"%s", asked, hint.empty() ? "; see kvsim --help" : hint);
  }
  const std::string overview = Overview(is_group ? first : "");
  if (!help) Fail("%s", overview.substr(0, overview.size() - 1));
  Print(overview);
  return 0;
}

}  // namespace

int internal::Main(std::span<const std::string> words, const Embedder& embedder) {
  // A closed pipe or a file-size limit is then a failed write like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return RunCommandLine(words, embedder);
  } catch (const std::bad_alloc&) {
    LogError("out of memory; replay a part of the trace, or run fewer jobs at once");
  } catch (const std::exception& error) {
    LogError(error.what());
  }
  return kBadUsage;
}

int Main(int argc, char** argv, const Policies& policies) {
  return Main(std::vector<std::string>(argv + std::min(argc, 1), argv + argc),
              {.policies = policies});
}

}  // namespace kvsim
