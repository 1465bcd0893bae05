// The table of settings, for people.
#pragma once

#include <string>

#include "settings/table.h"

namespace kvsim::internal {

// "--block-size N", "--[no-]async-scheduling"
std::string Synopsis(const Setting& row);

// Its help, with its choices.
std::string Description(const Setting& row);

// The whole table in Markdown, as docs/settings.md holds it.
std::string SettingsReference();

}  // namespace kvsim::internal
