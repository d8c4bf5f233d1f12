// The approximate functions, each with its true value and the error that docs/accuracy.md allows it.
#ifndef TESTS_ACCURACY_FUNCTIONS_H
#define TESTS_ACCURACY_FUNCTIONS_H

#include <tensorexpr/tensorexpr.h>

// How the error is counted for negative arguments.
typedef enum {
    TAIL_PLAIN,
    TAIL_ABSOLUTE, // in f32, below -1, in ulps of the value at -1
    TAIL_GROWING   // in units of 1 + x^2 ulps
} tail_rule;

constexpr double GELU_OF_MINUS_ONE = -0.15865525393145705;

typedef struct {
    const char *name;
    double bound; // in ulps, for f32 and f64 alike
    te_tensor *(*unary)(te_tensor *x);
    long double (*true_unary)(long double x);
    tail_rule tail;
    te_tensor *(*binary)(te_arg x, te_arg y);
    long double (*true_binary)(long double x, long double y);
    te_tensor *(*partner)(te_tensor *x, te_tensor *noise); // a telling y for each x, from noise in [-1, 1)
} function;

enum { FUNCTION_COUNT = 19 };
extern const function functions[FUNCTION_COUNT];

const function *function_named(const char *name);

// A unary function ignores `y`.
te_tensor *apply(const function *f, te_tensor *x, te_tensor *y);

#endif
