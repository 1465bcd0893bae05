// Pasted text holds keys and tokens. Only the values of the settings that are used are ever shown,
// and of all else only names. These tell a name from what may be a secret.
#pragma once

#include <string>
#include <string_view>

namespace kvsim::internal {

// Whether a flag, a key or a variable of this name holds a secret.
bool NamesASecret(std::string_view name);

// Whether `word` reads as a name, and not as a key or a token.
bool IsSafeToShow(std::string_view word);

// `text` with each URL's user, password and query taken out.
std::string WithoutCredentials(std::string_view text);

}  // namespace kvsim::internal
