#include "target.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_OPERANDS = 6 };

// A digit is a size, and a space starts another operand.
static size_t make_operands(te_context *ctx, const char *sizes, te_tensor *operands[MOST_OPERANDS]) {
    size_t count = 0;
    for (; *sizes && count < MOST_OPERANDS; count++) {
        te_shape shape = TE_SCALAR;
        for (; *sizes && *sizes != ' ' && shape.rank < TE_MAX_RANK; sizes++) shape.dim[shape.rank++] = *sizes & 3;
        sizes += *sizes == ' ';
        operands[count] = te_zeros(ctx, count % 3 == 2 ? TE_I32 : TE_F32, shape);
    }
    return count;
}

// The input is the subscripts, a semicolon and the operands' shapes, as in "ij,jk->ik;23 32".
void try_input(te_context *ctx, const uint8_t *data, size_t size) {
    static FILE *sink;
    if (!sink) sink = fopen("/dev/null", "w");
    char *subscripts = strndup((const char *)data, size);
    if (!subscripts) return;
    char *semicolon = strchr(subscripts, ';');
    te_tensor *operands[MOST_OPERANDS] = {};
    size_t count = semicolon ? make_operands(ctx, semicolon + 1, operands) : 0;
    if (semicolon) *semicolon = '\0';
    te_tensor *result = te_einsum(subscripts, count, operands);
    if (te_check(result) == TE_OK)
        require(te_dump(result, sink, TE_DUMP_PLAN) == TE_OK, "the result can be planned");
    else
        require(strncmp(te_last_error(), "te_einsum", strlen("te_einsum")) == 0, "the message names the function");
    free(subscripts);
}
