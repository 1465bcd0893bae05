#include "kvsim/version.h"

namespace kvsim {

std::string_view Version() { return KVSIM_VERSION; }

}  // namespace kvsim
