#include "train/layer.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { MESSAGE_BYTES = 2048 };

te_tensor *te_refuse(const te_tensor *beside, te_status status, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return te_error(te_context_of(beside), status, message);
}

static te_tensor *refusal_of(const char *name, te_tensor *operand, const te_tensor *first) {
    if (!operand) return te_refuse(first, TE_ERR_ARGUMENT, "%s: an operand is NULL", name);
    if (te_check(operand) != TE_OK) return operand;
    if (te_context_of(operand) == te_context_of(first)) return nullptr;
    return te_refuse(first, TE_ERR_ARGUMENT, "%s: an operand belongs to another context", name);
}

te_layer te_layer_begin(const char *name, size_t required, size_t count, te_tensor *const operands[]) {
    te_layer layer = {name, te_context_of(operands[0]), nullptr};
    for (size_t i = 0; i < count && !layer.error; i++)
        if (operands[i] || i < required) layer.error = refusal_of(name, operands[i], operands[0]);
    te_status status = layer.error ? TE_OK : te_scope_begin(layer.ctx);
    if (status != TE_OK) layer.error = te_refuse(operands[0], status, "%s: %s", name, te_last_error());
    return layer;
}

te_tensor *te_layer_end(const te_layer *layer, te_tensor *result) {
    if (layer->error) return layer->error;
    te_status status = te_check(result);
    if (status != TE_OK) result = te_refuse(result, status, "%s: %s", layer->name, te_last_error());
    return te_scope_return(layer->ctx, result);
}

te_status te_fail_record(te_tensor *error) {
    te_release(te_keep(error));
    return te_check(error);
}

te_sizes te_sizes_of(te_shape shape) {
    te_sizes sizes = {"["};
    size_t length = 1;
    for (int axis = 0; axis < shape.rank && axis < TE_MAX_RANK; axis++)
        length += (size_t)snprintf(sizes.text + length, sizeof sizes.text - length, "%s%" PRId64, axis ? "," : "",
                                   shape.dim[axis]);
    sizes.text[length] = ']';
    return sizes;
}

bool te_has_shape(const te_tensor *t, te_shape shape) {
    te_shape own = te_shape_of(t);
    return own.rank == shape.rank && own.rank >= 0 &&
           memcmp(own.dim, shape.dim, (size_t)own.rank * sizeof own.dim[0]) == 0;
}
