#include "base/alloc.h"
#include "io/failure.h"
#include "io/input.h"
#include "io/safetensors.h"

#include <inttypes.h>
#include <jansson.h>
#include <string.h>
#include <tensorexpr/file.h>

typedef struct {
    const char *name;
    uint64_t begin, end; // within the data
} region;

struct te_safetensors {
    te_input input;
    json_t *header, *metadata;
    uint64_t data_offset;
    TE_LIST(region) regions;
    TE_LIST(const char *) metadata_keys;
};

static te_status blame_tensor(const char *name, te_status status) {
    return status == TE_OK ? TE_OK : te_fail(status, "tensor \"%.200s\": %s", name, te_last_error());
}

// Jansson reports most failures to allocate without a message.
static te_status fail_json(const json_error_t *error) {
    if (!error->text[0] || json_error_code(error) == json_error_out_of_memory) return te_fail_memory();
    return te_fail(TE_ERR_IO, "the header is damaged at its byte %d: %s", error->position, error->text);
}

// The format has no magic string. But no header is 4 GiB long, and each starts as a JSON object does.
static te_status read_length(const te_input *input, uint64_t *length) {
    char first = '\0';
    if (input->size <= sizeof *length)
        return te_fail(TE_ERR_IO, "the file is truncated: it has only %" PRIu64 " bytes", input->size);
    TE_TRY(te_input_read(input, "start", 0, sizeof *length, length));
    TE_TRY(te_input_read(input, "start", sizeof *length, 1, &first));
    bool is_plausible = first == '{' || (*length <= UINT32_MAX && first && strchr(" \t\r\n", first));
    return is_plausible ? TE_OK : te_input_reject(input, "a safetensors file");
}

static te_status read_header(te_safetensors *file) {
    uint64_t length = 0;
    TE_TRY(read_length(&file->input, &length));
    char *text = nullptr;
    te_status status = te_input_header(&file->input, sizeof length, length, TE_SAFETENSORS_HEADER_LIMIT, &text);
    json_error_t error;
    if (status == TE_OK) file->header = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    free(text);
    TE_TRY(status);
    if (!file->header) return fail_json(&error);
    file->data_offset = sizeof length + length;
    return json_is_object(file->header) ? TE_OK : te_fail(TE_ERR_IO, "the header is not a JSON object");
}

static te_status index_metadata(te_safetensors *file) {
    file->metadata = json_object_get(file->header, TE_METADATA_NAME);
    if (!file->metadata || json_is_null(file->metadata)) return TE_OK;
    if (!json_is_object(file->metadata)) return te_fail(TE_ERR_IO, "the metadata is not a JSON object");
    for (void *at = json_object_iter(file->metadata); at; at = json_object_iter_next(file->metadata, at)) {
        const char *key = json_object_iter_key(at);
        if (!json_is_string(json_object_iter_value(at)))
            return te_fail(TE_ERR_IO, "the metadata \"%.200s\" is not a string", key);
        if (!TE_PUSH(file->metadata_keys, key)) return TE_ERR_MEMORY;
    }
    return TE_OK;
}

static bool is_list_of_sizes(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_integer(item) || json_integer_value(item) < 0) return false;
    }
    return json_is_array(list);
}

static int64_t size_at(const json_t *list, size_t index) { return json_integer_value(json_array_get(list, index)); }

static te_status read_region(const json_t *entry, region *out) {
    const json_t *type = json_object_get(entry, "dtype");
    const json_t *offsets = json_object_get(entry, "data_offsets");
    if (!json_is_string(type) || json_string_length(type) != strlen(json_string_value(type)))
        return te_fail(TE_ERR_IO, "\"dtype\" is not the name of a type");
    if (!is_list_of_sizes(json_object_get(entry, "shape")))
        return te_fail(TE_ERR_IO, "\"shape\" is not a list of sizes");
    if (!is_list_of_sizes(offsets) || json_array_size(offsets) != 2 || size_at(offsets, 0) > size_at(offsets, 1))
        return te_fail(TE_ERR_IO, "\"data_offsets\" is not a start and an end");
    out->begin = (uint64_t)size_at(offsets, 0);
    out->end = (uint64_t)size_at(offsets, 1);
    return TE_OK;
}

static int by_position(const void *first, const void *second) {
    const region *a = first;
    const region *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end) return a->end < b->end ? -1 : 1;
    return strcmp(a->name, b->name);
}

static te_status index_tensors(te_safetensors *file) {
    for (void *at = json_object_iter(file->header); at; at = json_object_iter_next(file->header, at)) {
        region item = {.name = json_object_iter_key(at)};
        if (strcmp(item.name, TE_METADATA_NAME) == 0) continue;
        TE_TRY(blame_tensor(item.name, read_region(json_object_iter_value(at), &item)));
        if (!TE_PUSH(file->regions, item)) return TE_ERR_MEMORY;
    }
    if (file->regions.count > 1) qsort(file->regions.items, file->regions.count, sizeof(region), by_position);
    return TE_OK;
}

// The format has the tensors cover the data exactly, which exposes most damage.
static te_status check_coverage(const te_safetensors *file) {
    uint64_t end = 0;
    for (size_t i = 0; i < file->regions.count; i++) {
        const region *item = &file->regions.items[i];
        const char *fault = item->begin < end ? "overlaps another's" : "follows a gap";
        if (item->begin != end) return blame_tensor(item->name, te_fail(TE_ERR_IO, "its data %s", fault));
        end = item->end;
    }
    TE_TRY(te_input_require(&file->input, "data", file->data_offset, end));
    uint64_t extra = file->input.size - file->data_offset - end;
    return extra == 0 ? TE_OK : te_fail(TE_ERR_IO, "%" PRIu64 " stray bytes follow the last tensor", extra);
}

static te_status open_file(te_safetensors *file, const char *path) {
    TE_TRY(te_input_open(&file->input, path));
    TE_TRY(read_header(file));
    TE_TRY(index_metadata(file));
    TE_TRY(index_tensors(file));
    return check_coverage(file);
}

te_safetensors *te_safetensors_open(const char *path) {
    te_safetensors *file = te_calloc(1, sizeof *file);
    te_status status = file ? open_file(file, path) : TE_ERR_MEMORY;
    if (status == TE_OK) return file;
    te_blame_file(__func__, path, status);
    te_safetensors_close(file);
    return nullptr;
}

void te_safetensors_close(te_safetensors *file) {
    if (!file) return;
    te_input_close(&file->input);
    json_decref(file->header);
    free(file->regions.items);
    free(file->metadata_keys.items);
    free(file);
}

size_t te_safetensors_count(const te_safetensors *file) { return file ? file->regions.count : 0; }

const char *te_safetensors_name(const te_safetensors *file, size_t index) {
    return file && index < file->regions.count ? file->regions.items[index].name : nullptr;
}

int te_safetensors_has(const te_safetensors *file, const char *name) {
    return file && name && strcmp(name, TE_METADATA_NAME) != 0 && json_object_get(file->header, name);
}

const char *te_safetensors_metadata(const te_safetensors *file, const char *key) {
    return file && key ? json_string_value(json_object_get(file->metadata, key)) : nullptr;
}

const char *te_safetensors_metadata_key(const te_safetensors *file, size_t index) {
    return file && index < file->metadata_keys.count ? file->metadata_keys.items[index] : nullptr;
}

// What only this library cannot hold fails here rather than on opening, so that the other tensors still load.
static te_status read_array(const json_t *entry, te_array *array, region *place) {
    TE_TRY(read_region(entry, place));
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    const json_t *sizes = json_object_get(entry, "shape");
    array->encoding = te_encoding_named(type);
    if (!array->encoding) return te_fail(TE_ERR_UNSUPPORTED, "the type %.40s is not supported", type);
    TE_TRY(te_check_rank((int64_t)json_array_size(sizes)));
    array->shape.rank = (int)json_array_size(sizes);
    for (int axis = 0; axis < array->shape.rank; axis++) array->shape.dim[axis] = size_at(sizes, (size_t)axis);
    TE_TRY(te_check_sizes(&array->shape));
    if (te_array_bytes(array) == place->end - place->begin) return TE_OK;
    return te_fail(TE_ERR_IO, "its shape needs %zu bytes, but its data has %" PRIu64, te_array_bytes(array),
                   place->end - place->begin);
}

static te_status find_array(const te_safetensors *file, const char *name, te_array *array, region *place) {
    if (!file || !name) return te_fail(TE_ERR_ARGUMENT, "the %s is NULL", file ? "name" : "file");
    if (!te_safetensors_has(file, name)) return te_fail(TE_ERR_ARGUMENT, "no tensor is named \"%.200s\"", name);
    return blame_tensor(name, read_array(json_object_get(file->header, name), array, place));
}

te_tensor *te_safetensors_load(te_context *ctx, const te_safetensors *file, const char *name) {
    te_array array = {};
    region place = {};
    if (find_array(file, name, &array, &place) != TE_OK)
        return te_failed_load(__func__, file ? file->input.path : nullptr, ctx);
    return te_input_load(__func__, ctx, &file->input, &array, file->data_offset + place.begin);
}
