#include "train/numbers.h"

#include <fenv.h>
#include <math.h>

typedef enum { DIFFERENCE, QUOTIENT, LOGARITHM } operation;

// The volatiles keep the arithmetic between the calls.
static double in_default_state(operation op, volatile double x, volatile double y) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    volatile double result = op == DIFFERENCE ? x - y : op == QUOTIENT ? x / y : log(x);
    fesetenv(&saved);
    return result;
}

// The difference is exact for the usual decays, which a step meets for every parameter.
double te_complement(double x) {
    return isgreaterequal(x, 0.5) && isless(x, 1) ? 1 - x : in_default_state(DIFFERENCE, 1, x);
}

double te_quotient(double x, double y) { return in_default_state(QUOTIENT, x, y); }

double te_logarithm(double x) { return in_default_state(LOGARITHM, x, 0); }
