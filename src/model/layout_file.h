// kvsim's own format for a model, described in docs/layouts.md.
#pragma once

#include <string>

#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim {

Layout ReadLayoutFile(const Fields& file);

// "full", "sliding", "chunked" or "state".
std::string RetentionName(Retention retention);

}  // namespace kvsim
