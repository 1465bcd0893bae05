// The defaults that SGLang works out from the model and the GPU, as in its arg_groups/.
#pragma once

#include "kvsim/layout.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// The page size that the attention back end needs, and each rank's share of the chunk.
void SetSglangModelDefaults(Settings& settings, const Layout& layout,
                            const PagingOptions& placement);

// --mem-fraction-static, which also becomes the utilisation, and the overhead within it.
void SetSglangMemoryDefaults(Settings& settings, const Layout& layout,
                             const PagingOptions& placement);

}  // namespace kvsim::internal
