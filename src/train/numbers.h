// Arithmetic on the host that rounds to nearest and raises no exception, whatever the host's floating-point state.
#ifndef TE_TRAIN_NUMBERS_H
#define TE_TRAIN_NUMBERS_H

// 1 - x
double te_complement(double x);

double te_quotient(double x, double y);
double te_logarithm(double x);

#endif
