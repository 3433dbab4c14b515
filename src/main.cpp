#include "cli/program.h"

int main(int argc, char** argv) { return slipway::run_program(argc, argv); }
