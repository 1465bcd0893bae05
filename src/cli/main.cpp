#include "kvsim/main.h"

int main(int argc, char** argv) { return kvsim::Main(argc, argv); }
