#include "files.h"

#include <unistd.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__})

enum { LARGE = 300000 };

// `header` has ' for ".
static bytes contents_with(const char *header, bytes data) {
    char *json = text("%s", header);
    for (char *quote = strchr(json, '\''); quote; quote = strchr(quote, '\'')) *quote = '"';
    return joined(joined(BYTES(uint64_t, strlen(json)), STRING(json)), data);
}

static const char *entry(const char *name, const char *type, const char *shape, int begin, int end) {
    return text("'%s':{'dtype':'%s','shape':%s,'data_offsets':[%d,%d]}", name, type, shape, begin, end);
}

static void close_file(void *file) { te_safetensors_close(file); }

static te_safetensors *opened(const char *path) {
    te_safetensors *file = te_safetensors_open(path);
    if (!file) FAIL("%s", te_last_error());
    defer(close_file, file);
    return file;
}

static void expect_refusal(bytes contents, const char *words) {
    ck_assert_ptr_null(te_safetensors_open(file_of(contents)));
    EXPECT_CONTAINS(te_last_error(), words);
}

TEST(safetensors_unaligned_unordered_and_empty_load) {
    const char *header = text("{'__metadata__':{},%s,%s,%s}", entry("w", "F32", "[2]", 4, 12),
                              entry("e", "F32", "[0,3]", 4, 4), entry("s", "F32", "[]", 0, 4));
    te_safetensors *file = opened(file_of(contents_with(text("%-209s", header), BYTES(float, 7, 1.5F, -2))));
    EXPECT(te_safetensors_load(ctx, file, "w"), 1.5, -2);
    EXPECT_IS(te_safetensors_load(ctx, file, "e"), "f32[0,3]");
    EXPECT_IS(te_safetensors_load(ctx, file, "s"), "f32[]");
    EXPECT(te_safetensors_load(ctx, file, "s"), 7);
    ck_assert_uint_eq(te_safetensors_count(file), 3);
    for (size_t i = 0; i < 3; i++) ck_assert_str_eq(te_safetensors_name(file, i), NAMES("s", "e", "w")[i]);
    ck_assert_ptr_null(te_safetensors_name(file, 3));
    ck_assert(te_safetensors_has(file, "w") && !te_safetensors_has(file, "__metadata__"));
    EXPECT_ERROR(te_safetensors_load(ctx, file, "x"), TE_ERR_ARGUMENT, "no tensor is named \"x\"");
}

TEST(safetensors_escapes_and_widened_types_load) {
    const char *header = text(" {%s,\n%s,'__metadata__':null}", entry("\\u00e9\\ud83d\\ude00", "I16", "[2]", 0, 4),
                              entry("u", "U32", "[1]", 4, 8));
    te_safetensors *file = opened(file_of(contents_with(header, BYTES(int16_t, -5, 6, -1, -1))));
    EXPECT_BITS(te_safetensors_load(ctx, file, "é😀"), int32_t, -5, 6);
    EXPECT_BITS(te_safetensors_load(ctx, file, "u"), int64_t, UINT32_MAX);
    ck_assert(!te_safetensors_metadata(file, "format") && !te_safetensors_metadata_key(file, 0));
}

static const struct {
    const char *type, *shape;
    te_status status;
    const char *words;
} unloadable[] = {
    {"F8_E4M3", "[4]", TE_ERR_UNSUPPORTED, "tensor \"bad\": the type F8_E4M3 is not supported"},
    {"U8", "[1,1,1,1,1,1,1,1,4]", TE_ERR_LIMIT, "9 axes"},
    {"U8", "[4611686018427387905,4]", TE_ERR_LIMIT, "2^56"},
    {"F32", "[2]", TE_ERR_IO, "needs 8 bytes, but its data has 4"},
};

TEST_TABLE(safetensors_one_bad_tensor_spares_the_rest, unloadable) {
    const char *header = text("{%s,%s}", entry("bad", unloadable[_i].type, unloadable[_i].shape, 0, 4),
                              entry("good", "F32", "[1]", 4, 8));
    te_safetensors *file = opened(file_of(contents_with(header, BYTES(float, 1, 2))));
    EXPECT_ERROR(te_safetensors_load(ctx, file, "bad"), unloadable[_i].status, unloadable[_i].words);
    EXPECT(te_safetensors_load(ctx, file, "good"), 2);
}

static const char *const damaged[][2] = {
    {"{'a':", "the header is damaged"},
    {"{'\xff':1}", "the header is damaged"},
    {"{'a':1,'a':1}", "duplicate"},
    {" []", "not a JSON object"},
    {"{'__metadata__':1}", "the metadata is not a JSON object"},
    {"{'__metadata__':{'step':1}}", "\"step\" is not a string"},
    {"{'a':1}", "tensor \"a\": \"dtype\""},
    {"{'a':{'dtype':'U8\\u0000','shape':[4],'data_offsets':[0,4]}}", "\"dtype\""},
    {"{'a':{'dtype':'U8','shape':[-4],'data_offsets':[0,4]}}", "\"shape\""},
    {"{'a':{'dtype':'U8','shape':[4.0],'data_offsets':[0,4]}}", "\"shape\""},
    {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[4,0]}}", "\"data_offsets\""},
    {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[4]}}", "\"data_offsets\""},
    {"{'a':{'dtype':'U8','shape':[3],'data_offsets':[1,4]}}", "follows a gap"},
    {"{'a':{'dtype':'U8','shape':[3],'data_offsets':[0,3]}}", "1 stray bytes"},
    {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[0,9223372036854775807]}}", "truncated"},
    {"{'a':{'dtype':'U8','shape':[4],'data_offsets':[0,4]},'b':{'dtype':'U8','shape':[2],'data_offsets':[2,4]}}",
     "tensor \"b\": its data overlaps"},
};

TEST_TABLE(safetensors_damage_is_named, damaged) {
    expect_refusal(contents_with(damaged[_i][0], STRING("data")), damaged[_i][1]);
}

TEST(safetensors_cut_anywhere_is_truncated) {
    bytes whole = contents_with(text("{%s}", entry("a", "F32", "[2]", 0, 8)), BYTES(float, 1, 2));
    for (size_t size = 1; size < whole.size; size++) expect_refusal((bytes){whole.data, size}, "truncated");
}

TEST(other_files_than_safetensors_are_named) {
    expect_refusal(STRING("PK\3\4 and so on"), "torch.save");
    expect_refusal(STRING("version https://git-lfs.github.com/spec/v1\n"), "Git LFS");
    expect_refusal(STRING("\223NUMPY and so on"), "te_load_npy");
    expect_refusal(joined(BYTES(uint64_t, 100000001), STRING("{}")), "over the limit of 100000000");
    expect_refusal(contents_with(text("{'a':%s", (char *)memset(scratch(100001), '[', 100000)), NOTHING), "depth");
}

TEST(safetensors_takes_null) {
    ck_assert_ptr_null(te_safetensors_open(nullptr));
    EXPECT_ERROR(te_safetensors_load(ctx, nullptr, "a"), TE_ERR_ARGUMENT, "the file is NULL");
    ck_assert(!te_safetensors_count(nullptr) && !te_safetensors_name(nullptr, 0) && !te_safetensors_has(nullptr, "a"));
    ck_assert(!te_safetensors_metadata(nullptr, "a") && !te_safetensors_metadata_key(nullptr, 0));
    te_safetensors_close(nullptr);
}

TEST(safetensors_keeps_every_type) {
    const char *names[TYPE_COUNT];
    te_tensor *tensors[TYPE_COUNT];
    size_t count = 0;
    for (te_dtype type = TE_BOOL; type <= TE_F64 && supports(type); type++, count++) {
        names[count] = type_name(type);
        tensors[count] = te_transpose(TENSOR(type, TE_SHAPE(3, 3), 1, 0, -3, 100, 5, 6, 7, 8, 9));
    }
    const char *path = new_path();
    EXPECT_OK(te_safetensors_save(count, names, tensors, nullptr, path));
    te_safetensors *file = opened(path);
    for (size_t i = 0; i < count; i++) {
        EXPECT_IS(te_safetensors_load(ctx, file, names[i]), text("%s[3,3]", names[i]));
        EXPECT_ARRAY(te_safetensors_load(ctx, file, names[i]), 9, values_of(tensors[i]));
    }
}

TEST(safetensors_names_and_metadata_stay_text) {
    const char *const names[] = {"层.é", "a\",\"b\\\n", "007", ""};
    te_tensor *tensors[] = {F32(0), F32(1), F32(2), F32(3)};
    const char *path = new_path();
    EXPECT_OK(te_safetensors_save(4, names, tensors, NAMES("step", "12", "\"", "ü", nullptr), path));
    bytes contents = bytes_in(path);
    ck_assert_ptr_nonnull(memmem(contents.data, contents.size, names[0], strlen(names[0])));
    te_safetensors *file = opened(path);
    for (size_t i = 0; i < COUNT(names); i++) EXPECT(te_safetensors_load(ctx, file, names[i]), (double)i);
    ck_assert_str_eq(te_safetensors_metadata(file, "step"), "12");
    ck_assert_str_eq(te_safetensors_metadata(file, te_safetensors_metadata_key(file, 1)), "ü");
    ck_assert_ptr_null(te_safetensors_metadata_key(file, 2));
}

TEST(safetensors_refuses_what_could_not_be_read_back) {
    const char *path = new_path();
    te_tensor *two[] = {F32(1), F32(2)};
    EXPECT_FAILS(te_safetensors_save(2, NAMES("a", "a"), two, nullptr, path), TE_ERR_ARGUMENT, "\"a\" is given twice");
    EXPECT_FAILS(te_safetensors_save(2, NAMES("a", "\xe9"), two, nullptr, path), TE_ERR_ARGUMENT,
                 "names[1] is not UTF-8");
    EXPECT_FAILS(te_safetensors_save(2, NAMES("a", nullptr), two, nullptr, path), TE_ERR_ARGUMENT, "names[1] is NULL");
    EXPECT_FAILS(te_safetensors_save(1, NAMES("__metadata__"), two, nullptr, path), TE_ERR_ARGUMENT, "reserved");
    EXPECT_FAILS(te_safetensors_save(1, NAMES("a"), two, NAMES("key", nullptr), path), TE_ERR_ARGUMENT, "metadata[1]");
    EXPECT_FAILS(te_safetensors_save(1, nullptr, two, nullptr, path), TE_ERR_ARGUMENT, "NULL");
    two[1] = te_reshape(two[1], TE_SHAPE(2));
    EXPECT_FAILS(te_safetensors_save(2, NAMES("a", "b"), two, nullptr, path), TE_ERR_SHAPE, "te_reshape");
    ck_assert_int_ne(access(path, F_OK), 0);
    EXPECT_OK(te_safetensors_save(0, nullptr, nullptr, nullptr, path));
    ck_assert_uint_eq(te_safetensors_count(opened(path)), 0);
}

// Were it written in the order given, the byte would leave the floats unaligned, and they could not be mapped.
TEST(large_safetensors_are_mapped_and_outlive_their_file) {
    const char *path = new_path();
    te_tensor *original = counting(TE_SHAPE(LARGE));
    EXPECT_OK(te_safetensors_save(2, NAMES("byte", "w"), (te_tensor *[]){VECTOR(TE_U8, 1), original}, nullptr, path));
    te_safetensors *file = te_safetensors_open(path);
    te_tensor *loaded = te_safetensors_load(ctx, file, "w");
    te_safetensors_close(file);
    ck_assert(is_mapped(path) == on_cpu());
    ck_assert_int_eq(unlink(path), 0);
    EXPECT_ARRAY(loaded, LARGE, values_of(original));
}

TEST(safetensors_that_shrink_after_opening_fail_to_load) {
    const char *path = new_path();
    EXPECT_OK(te_safetensors_save(1, NAMES("w"), (te_tensor *[]){counting(TE_SHAPE(LARGE))}, nullptr, path));
    te_safetensors *file = opened(path);
    ck_assert_int_eq(truncate(path, LARGE), 0);
    EXPECT_ERROR(te_safetensors_load(ctx, file, "w"), TE_ERR_IO, "truncated after it was opened");
}
