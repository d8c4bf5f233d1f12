// An .npy file is a magic string, two bytes of version, the length of the header, the header and the data.
#include "base/alloc.h"
#include "io/failure.h"
#include "io/input.h"
#include "io/npy_header.h"
#include "io/output.h"

#include <string.h>
#include <tensorexpr/file.h>
#include <tensorexpr/tensor.h>

static const char magic[] = "\223NUMPY";

enum { MAGIC_BYTES = sizeof magic - 1, LENGTH_OFFSET = MAGIC_BYTES + 2, LATEST_VERSION = 3, HEADER_LIMIT = 1 << 20 };

static te_status read_version(const te_input *input, int *major) {
    uint8_t start[LENGTH_OFFSET];
    size_t present = input->size < MAGIC_BYTES ? input->size : MAGIC_BYTES;
    TE_TRY(te_input_read(input, "start", 0, present, start));
    if (memcmp(start, magic, present) != 0) return te_input_reject(input, "an .npy file");
    TE_TRY(te_input_read(input, "start", 0, sizeof start, start));
    *major = start[MAGIC_BYTES];
    int minor = start[MAGIC_BYTES + 1];
    if (*major >= 1 && *major <= LATEST_VERSION && minor == 0) return TE_OK;
    return te_fail(TE_ERR_UNSUPPORTED, "version %d.%d of the format is not supported", *major, minor);
}

static te_status read_header(const te_input *input, te_array *array, uint64_t *data_offset) {
    int version = 0;
    TE_TRY(read_version(input, &version));
    uint32_t length = 0;
    size_t length_bytes = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    TE_TRY(te_input_read(input, "header's length", LENGTH_OFFSET, length_bytes, &length));
    *data_offset = LENGTH_OFFSET + length_bytes + length;
    char *text = nullptr;
    te_status status = te_input_header(input, LENGTH_OFFSET + length_bytes, length, HEADER_LIMIT, &text);
    if (status == TE_OK) status = te_npy_parse_header(text, length, array);
    free(text);
    return status;
}

te_tensor *te_load_npy(te_context *ctx, const char *path) {
    te_input input;
    te_array array;
    uint64_t offset = 0;
    bool is_sound = te_input_open(&input, path) == TE_OK && read_header(&input, &array, &offset) == TE_OK;
    te_tensor *t =
        is_sound ? te_input_load(__func__, ctx, &input, &array, offset) : te_failed_load(__func__, path, ctx);
    te_input_close(&input);
    return t;
}

// In version 1.0, which holds any shape of ours.
static void print_header(te_text *out, const te_tensor *t) {
    uint16_t length = 0;
    te_shape shape = te_shape_of(t);
    te_text_append(out, magic, MAGIC_BYTES);
    te_text_append(out, (const uint8_t[]){1, 0}, 2);
    te_text_append(out, &length, sizeof length);
    te_npy_print_header(out, te_dtype_of(t), &shape);
    te_pad_header(out, 1);
    te_text_print(out, "\n");
    length = (uint16_t)(out->length - LENGTH_OFFSET - sizeof length);
    if (!out->failed) memcpy(out->data + LENGTH_OFFSET, &length, sizeof length);
}

te_status te_save_npy(te_tensor *t, const char *path) {
    if (!t) return te_fail(TE_ERR_ARGUMENT, "%s: the tensor is NULL", __func__);
    TE_TRY(te_check(t));
    if (te_dtype_of(t) == TE_BF16)
        return te_fail(TE_ERR_DTYPE, "%s: NumPy has no bf16: cast to f32, or save as safetensors", __func__);
    te_text header = {};
    print_header(&header, t);
    te_status status = te_save_file(path, &header, 1, &t);
    te_text_free(&header);
    return te_blame_file(__func__, path, status);
}
