// toml++ is compiled here, once, in place of in every file that reads TOML.
#define TOML_IMPLEMENTATION
#include <toml++/toml.h>
