// Divisions that cannot trap, for users' snippets.
//
// A snippet also runs on lanes that nobody asked for: past the end of a row, behind a pad, or at an index out of range.
// They mostly hold 0. No mask says which they all are, so it is the division that is made safe.
#ifndef TE_BACKEND_CPU_DIVISION_H
#define TE_BACKEND_CPU_DIVISION_H

#include "base/text.h"

// Prints the macros that guarded source uses.
void te_print_division_guards(te_text *out);

// Copies C source, guarding each /, %, /= and %=. On integers, a zero divisor then gives 0 and an overflow wraps. Every
// token stays on its line, and source that does not parse is left for the compiler to refuse.
void te_print_guarded(te_text *out, const char *source);

#endif
