// Alone in its file, so that the linker leaves it out of a program that has a main of its own.
#include "support/runner.h"

#include <errno.h>

int main() { return run_tests(program_invocation_short_name); }
