#include "base/alloc.h"
#include "io/array.h"
#include "io/failure.h"
#include "io/output.h"
#include "io/safetensors.h"

#include <jansson.h>
#include <stdckdint.h>
#include <string.h>
#include <tensorexpr/file.h>
#include <tensorexpr/tensor.h>

typedef struct {
    json_t *header;
    te_text text;
    TE_LIST(te_tensor *) tensors; // in the order of their data
    json_int_t data_bytes;
} contents;

// `what` and `index` say which argument it is.
static te_status check_text(const char *text, const char *what, size_t index) {
    if (!text) return te_fail(TE_ERR_ARGUMENT, "%s[%zu] is NULL", what, index);
    json_error_t error;
    json_t *string = json_pack_ex(&error, 0, "s", text);
    bool is_invalid = !string && error.text[0] && json_error_code(&error) == json_error_invalid_utf8;
    json_decref(string);
    return is_invalid ? te_fail(TE_ERR_ARGUMENT, "%s[%zu] is not UTF-8", what, index) : TE_OK;
}

// Takes over `value`, which is NULL if memory ran out.
static te_status add_member(json_t *object, const char *key, json_t *value) {
    if (!json_object_get(object, key)) return json_object_set_new(object, key, value) == 0 ? TE_OK : te_fail_memory();
    json_decref(value);
    return te_fail(TE_ERR_ARGUMENT, "\"%.200s\" is given twice", key);
}

static te_status add_metadata(contents *file, const char *const metadata[]) {
    if (!metadata || !metadata[0]) return TE_OK;
    json_t *object = json_object();
    TE_TRY(add_member(file->header, TE_METADATA_NAME, object));
    for (size_t i = 0; metadata[i]; i += 2) {
        TE_TRY(check_text(metadata[i], "metadata", i));
        TE_TRY(check_text(metadata[i + 1], "metadata", i + 1));
        TE_TRY(add_member(object, metadata[i], json_string(metadata[i + 1])));
    }
    return TE_OK;
}

static json_t *list_of_sizes(const te_shape *shape) {
    json_t *list = json_array();
    for (int axis = 0; axis < shape->rank; axis++) {
        if (json_array_append_new(list, json_integer(shape->dim[axis])) == 0) continue;
        json_decref(list);
        return nullptr;
    }
    return list;
}

static te_status add_tensor(contents *file, const char *name, te_tensor *t) {
    if (strcmp(name, TE_METADATA_NAME) == 0) return te_fail(TE_ERR_ARGUMENT, "the name %s is reserved", name);
    te_array array = te_array_of(t);
    json_int_t begin = file->data_bytes;
    if (ckd_add(&file->data_bytes, begin, te_array_bytes(&array)))
        return te_fail(TE_ERR_LIMIT, "the tensors are over the limit of 2^63 bytes");
    if (!TE_PUSH(file->tensors, t)) return TE_ERR_MEMORY;
    return add_member(file->header, name,
                      json_pack("{s:s, s:o, s:[I, I]}", "dtype", array.encoding->name, "shape",
                                list_of_sizes(&array.shape), "data_offsets", begin, file->data_bytes));
}

// The format allows no padding between tensors, so the widest types go first, to keep each one aligned.
static te_status add_tensors(contents *file, size_t count, const char *const names[], te_tensor *const tensors[]) {
    for (size_t i = 0; i < count; i++) TE_TRY(check_text(names[i], "names", i));
    for (size_t size = sizeof(double); size > 0; size /= 2)
        for (size_t i = 0; i < count; i++)
            if (te_dtype_size(te_dtype_of(tensors[i])) == size) TE_TRY(add_tensor(file, names[i], tensors[i]));
    return TE_OK;
}

static int append_json(const char *bytes, size_t count, void *text) {
    te_text_append(text, bytes, count);
    return 0;
}

static te_status print_header(contents *file) {
    uint64_t length = 0;
    te_text_append(&file->text, &length, sizeof length);
    if (json_dump_callback(file->header, append_json, &file->text, JSON_COMPACT) != 0) return te_fail_memory();
    te_pad_header(&file->text, 0);
    TE_TRY(te_text_status(&file->text));
    length = file->text.length - sizeof length;
    memcpy(file->text.data, &length, sizeof length);
    if (length <= TE_SAFETENSORS_HEADER_LIMIT) return TE_OK;
    return te_fail(TE_ERR_LIMIT, "the header is over the limit of %d bytes", TE_SAFETENSORS_HEADER_LIMIT);
}

te_status te_safetensors_save(size_t count, const char *const names[], te_tensor *const tensors[],
                              const char *const metadata[], const char *path) {
    if (count > 0 && (!names || !tensors))
        return te_fail(TE_ERR_ARGUMENT, "%s: the list of %s is NULL", __func__, names ? "tensors" : "names");
    for (size_t i = 0; i < count; i++) {
        if (!tensors[i]) return te_fail(TE_ERR_ARGUMENT, "%s: tensors[%zu] is NULL", __func__, i);
        TE_TRY(te_check(tensors[i]));
    }
    contents file = {.header = json_object()};
    te_status status = file.header ? add_metadata(&file, metadata) : te_fail_memory();
    if (status == TE_OK) status = add_tensors(&file, count, names, tensors);
    if (status == TE_OK) status = print_header(&file);
    if (status == TE_OK) status = te_save_file(path, &file.text, count, file.tensors.items);
    json_decref(file.header);
    te_text_free(&file.text);
    free(file.tensors.items);
    return te_blame_file(__func__, path, status);
}
