#include "cli/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "kvsim/error.h"

namespace kvsim::internal {

ParsedFlags ParseFlags(std::vector<std::string> words, const std::vector<Flag>& known) {
  CLI::App app;
  app.set_help_flag();
  const auto add = [&](const std::string& name, bool several) {
    return app.add_option(name)->take_all()->expected(1)->allow_extra_args(several);
  };
  const CLI::Option* operands = add("OPERAND", true);
  for (const Flag& flag : known) add("--" + flag.name, flag.takes_several);
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    throw Error(error.what());
  }
  ParsedFlags parsed{.operands = operands->results()};
  for (const CLI::Option* option : app.parse_order()) {
    const std::string& name = option->get_single_name();
    if (option != operands && std::ranges::count(parsed.flags, name, &Flag::name) == 0) {
      parsed.flags.push_back({.name = name, .values = option->results()});
    }
  }
  return parsed;
}

}  // namespace kvsim::internal
