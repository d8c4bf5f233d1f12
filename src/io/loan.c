#include "io/loan.h"

#include "io/array.h"
#include "runtime/borrow.h"
#include "runtime/context.h"

#include <tensorexpr/tensor.h>

te_status te_take_loan(te_tensor *t, int64_t strides[], te_loan *out) {
    if (te_context_of(t)->device->traits.is_host)
        return te_lend("cannot evaluate", t, &out->data, strides, &out->release, &out->owner);
    te_array array = te_array_of(t);
    void *copy = te_array_allocate(&array);
    te_status status = copy ? te_read(t, copy, te_array_bytes(&array)) : TE_ERR_MEMORY;
    if (status != TE_OK) {
        free(copy);
        return status;
    }
    if (strides) te_shape_strides(&array.shape, strides);
    *out = (te_loan){copy, free, copy};
    return TE_OK;
}
