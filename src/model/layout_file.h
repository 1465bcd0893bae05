// kvsim's own format for a model, described in docs/layouts.md.
#pragma once

#include <string>
#include <vector>

#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim::internal {

Layout ReadLayoutFile(const Fields& file);

void RefuseOtherKeys(const Fields& fields, const std::vector<std::string>& known);

// The "kind" of an entry.
Retention ReadRetention(const Fields& entry);

// The "traits" of a layout file, which the table of families has too.
ServingTraits ReadTraits(const Fields& fields);

}  // namespace kvsim::internal
