// Solves Poisson's equation on the unit square by Jacobi iteration, in f64, on arrays that the caller owns.
#include "example.h"

#include <math.h>

enum { N = 33, MAX_SWEEPS = 10000, SWEEPS_PER_CHECK = 100 };

static const double H = 1.0 / (N - 1);

static double solution[N][N], source[N][N];

// A view of the grid without its boundary, shifted by (down, right).
static te_tensor *interior(te_tensor *grid, int down, int right) {
    return te_slice(te_slice(grid, 0, 1 + down, N - 1 + down), 1, 1 + right, N - 1 + right);
}

// The next value of each interior point: a five-point stencil, and one kernel.
static te_tensor *relaxed(te_tensor *u, te_tensor *f) {
    te_tensor *vertical = te_add(interior(u, -1, 0), interior(u, 1, 0));
    te_tensor *horizontal = te_add(interior(u, 0, -1), interior(u, 0, 1));
    return te_mul(0.25, te_add(te_add(vertical, horizontal), te_mul(H * H, interior(f, 0, 0))));
}

// The five-point formula is exact for this function, which is 0 on the boundary.
static double exact(double x, double y) { return x * (1 - x) * y * (1 - y); }

int main() {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) source[i][j] = 2 * (i * H * (1 - i * H) + j * H * (1 - j * H));

    te_context *ctx = open_device("cpu");
    te_tensor *u = te_wrap(ctx, TE_F64, TE_SHAPE(N, N), solution);
    te_tensor *f = te_wrap_const(ctx, TE_F64, TE_SHAPE(N, N), source);
    int sweeps = 0;
    for (double change = 1; change > 1e-14 && sweeps < MAX_SWEEPS;) {
        te_scope_begin(ctx);
        // An assignment reads its whole right side before it writes, so one grid is enough.
        check(te_assign(interior(u, 0, 0), relaxed(u, f)));
        if (++sweeps % SWEEPS_PER_CHECK == 0)
            change = te_item(te_max(te_abs(te_sub(relaxed(u, f), interior(u, 0, 0))), TE_ALL));
        te_scope_end(ctx);
    }
    te_close(ctx);

    // The result is in the caller's array.
    double error = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) error = hypot(error, solution[i][j] - exact(i * H, j * H));
    printf("%d sweeps, error %.1e\n", sweeps, error);
    return error < 1e-9 ? EXIT_SUCCESS : EXIT_FAILURE;
}
