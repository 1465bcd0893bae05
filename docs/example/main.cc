#include <kvsim/main.h>

#include "headroom.h"

int main(int argc, char** argv) { return kvsim::Main(argc, argv, MyPolicies()); }
