// Compiled with operands that the headers must refuse.
#include <tensorexpr/tensorexpr.h>

#ifndef OPERAND
#define OPERAND 1
#endif

te_tensor *add_operand(te_tensor *x) { return te_add(x, OPERAND); }
