// kvsim's own format for a model, described in docs/layouts.md.
#pragma once

#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim::internal {

Layout ReadLayoutFile(const Fields& file);

// The "traits" of a layout file, which the table of families has too.
ServingTraits ReadTraits(const Fields& fields);

}  // namespace kvsim::internal
