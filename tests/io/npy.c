#include "files.h"

#include <sys/stat.h>
#include <unistd.h>

enum { LARGE = 300000, HEADER_LIMIT = 1 << 20 };

static bytes npy_version(uint8_t version, const char *header, bytes data) {
    uint32_t length = (uint32_t)strlen(header);
    bytes start = joined(STRING("\223NUMPY"), BYTES(uint8_t, version, 0));
    return joined(joined(start, (bytes){&length, version == 1 ? 2 : 4}), joined(STRING(header), data));
}

static const char *header_of(const char *type, const char *order, const char *shape) {
    return text("%-117s\n", text("{'descr': '%s', 'fortran_order': %s, 'shape': %s, }", type, order, shape));
}

static te_tensor *load(bytes contents) { return te_load_npy(ctx, file_of(contents)); }

static te_tensor *load_array(const char *type, const char *shape, bytes data) {
    return load(npy_version(1, header_of(type, "False", shape), data));
}

TEST(npy_in_fortran_order_loads) {
    te_tensor *t = load(npy_version(1, header_of("<i8", "True", "(3, 2)"), BYTES(int64_t, 0, 1, 2, 3, 4, 5)));
    EXPECT_IS(t, "i64[3,2]");
    EXPECT(t, 0, 3, 1, 4, 2, 5);
    EXPECT_OK(te_assign(te_slice(t, 0, 1, 2), 9));
    EXPECT(te_reshape(t, TE_SHAPE(6)), 0, 3, 9, 9, 2, 5);
    bytes counted = BYTES(int16_t, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    EXPECT(load(npy_version(1, header_of("<i2", "True", "(2, 3, 2)"), counted)), 0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11);
}

TEST(npy_scalars_and_empty_arrays_load) {
    te_tensor *scalar = load_array("<f4", "()", BYTES(float, 2.5F));
    EXPECT_IS(scalar, "f32[]");
    EXPECT(scalar, 2.5);
    te_tensor *empty = load_array("<f4", "(0, 3)", NOTHING);
    EXPECT_IS(empty, "f32[0,3]");
    EXPECT(te_sum(empty, TE_AXES(0)), 0, 0, 0);
}

TEST(npy_big_endian_loads) {
    EXPECT(load_array(">i4", "(2,)", BYTES(uint8_t, 0, 0, 0, 1, 0, 0, 1, 0)), 1, 256);
    EXPECT(load_array(">f2", "(2,)", BYTES(uint8_t, 0x3e, 0, 0xc0, 0)), 1.5, -2);
    EXPECT(load_array(">i8", "(1,)", BYTES(uint8_t, 0, 0, 0, 1, 0, 0, 0, 2)), 0x100000002);
    EXPECT(load_array(">i2", "(2,)", BYTES(uint8_t, 0xff, 0x01, 0x01, 0xff)), -255, 511);
}

TEST(npy_widens_without_loss) {
    EXPECT_BITS(load_array("<i2", "(3,)", BYTES(int16_t, -32768, -1, 32767)), int32_t, -32768, -1, 32767);
    EXPECT_BITS(load_array("<u2", "(2,)", BYTES(uint16_t, 65535, 1)), int32_t, 65535, 1);
    EXPECT_BITS(load_array("<u4", "(2,)", BYTES(uint32_t, UINT32_MAX, 1)), int64_t, UINT32_MAX, 1);
}

static const char *const spellings[] = {
    "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }\n",
    "{'descr': '<f4', 'fortran_order': False, 'shape': (2L,), }   \n",
    "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L,)}\n",
    "{\"shape\":(2,),\"fortran_order\":True,\"descr\":\"=f4\"}\n",
    " { 'descr' : 'f4' ,\n\t'fortran_order' : False , 'shape' : ( 2 , ) }\n",
};

TEST_TABLE(npy_headers_of_every_version_and_spelling_load, spellings) {
    for (uint8_t version = 1; version <= 3; version++) {
        te_tensor *t = load(npy_version(version, spellings[_i], BYTES(float, 1.5F, -2)));
        EXPECT_IS(t, "f32[2]");
        EXPECT(t, 1.5, -2);
    }
}

static const struct {
    const char *type, *shape;
    te_status status;
    const char *words;
} refused[] = {
    {"<c8", "(1,)", TE_ERR_UNSUPPORTED, "'<c8' (complex"},
    {"<u8", "(1,)", TE_ERR_UNSUPPORTED, "uint64"},
    {"<f16", "(1,)", TE_ERR_UNSUPPORTED, "extended floats"},
    {"|O", "(1,)", TE_ERR_UNSUPPORTED, "Python objects"},
    {"<U1", "(1,)", TE_ERR_UNSUPPORTED, "strings"},
    {"<M8[ns]", "(1,)", TE_ERR_UNSUPPORTED, "dates"},
    {"<V2", "(1,)", TE_ERR_UNSUPPORTED, "bfloat16"},
    {"<r2", "(1,)", TE_ERR_UNSUPPORTED, "no type"},
    {"", "(1,)", TE_ERR_UNSUPPORTED, "no type"},
    {"<f4", "(3,)", TE_ERR_IO, "truncated: it has 8 of the 12 bytes of its data"},
    {"<f4", "(72057594037927936,)", TE_ERR_IO, "truncated"},
    {"<f4", "(72057594037927937,)", TE_ERR_LIMIT, "2^56"},
    {"<f4", "(4294967296, 4294967296)", TE_ERR_LIMIT, "2^56"},
    {"<f4", "(0, 18446744073709551617)", TE_ERR_LIMIT, "2^56"},
    {"<f4", "(1,1,1,1,1,1,1,1,1)", TE_ERR_LIMIT, "9 axes"},
    {"<f4", "(-1,)", TE_ERR_IO, "expected a size"},
    {"<f4", "(1 1)", TE_ERR_IO, "expected ',' or ')'"},
    {"<f4", "2", TE_ERR_IO, "expected a tuple"},
    {"<f4", "(1,), 'shape': (2,)", TE_ERR_IO, "'shape' is unknown or repeated"},
    {"<f4", "(1,) }", TE_ERR_IO, "expected only padding"},
};

TEST_TABLE(npy_refusals_name_the_cause, refused) {
    EXPECT_ERROR(load_array(refused[_i].type, refused[_i].shape, BYTES(float, 1, 2)), refused[_i].status,
                 refused[_i].words);
}

TEST(npy_with_a_strange_header_is_refused) {
    EXPECT_ERROR(load(npy_version(4, spellings[0], NOTHING)), TE_ERR_UNSUPPORTED, "version 4.0");
    EXPECT_ERROR(load(npy_version(1, "{'descr': [('x', '<f4')]}\n", NOTHING)), TE_ERR_UNSUPPORTED, "structured");
    EXPECT_ERROR(load(npy_version(1, "{'descr': '<f4', 'shape': ()}\n", NOTHING)), TE_ERR_IO, "lacks 'fortran_order'");
    EXPECT_ERROR(load(npy_version(1, "", NOTHING)), TE_ERR_IO, "expected '{'");
    const char *before_newline = "{'descr': '<f4', 'fortran_order': False, 'shape': ()}\r";
    EXPECT_ERROR(load(npy_version(1, before_newline, STRING("\n1234"))), TE_ERR_IO, "text mode");
}

TEST(npy_headers_end_at_the_limit) {
    const char *header = "{'descr': '|u1', 'fortran_order': False, 'shape': ()}";
    EXPECT(load(npy_version(2, text("%-*s\n", HEADER_LIMIT - 1, header), STRING("A"))), 65);
    EXPECT_ERROR(load(npy_version(2, text("%-*s\n", HEADER_LIMIT, header), STRING("A"))), TE_ERR_LIMIT, "1048576");
}

TEST(npy_cut_anywhere_is_truncated) {
    bytes whole = npy_version(2, spellings[0], BYTES(float, 1, 2));
    for (size_t size = 1; size < whole.size; size++)
        EXPECT_ERROR(load((bytes){whole.data, size}), TE_ERR_IO, "truncated");
}

TEST(other_files_than_npy_are_named) {
    EXPECT_ERROR(load(STRING("PK\3\4 and so on")), TE_ERR_IO, ".npz");
    EXPECT_ERROR(load(STRING("version https://git-lfs.github.com/spec/v1\n")), TE_ERR_IO, "Git LFS");
    EXPECT_ERROR(load(joined(BYTES(uint64_t, 7), STRING("{\"a\":1}"))), TE_ERR_IO, "te_safetensors_open");
    EXPECT_ERROR(load(STRING("1,2,3\n")), TE_ERR_IO, "not an .npy file");
    EXPECT_ERROR(load(NOTHING), TE_ERR_IO, "empty");
    const char *path = new_path();
    EXPECT_ERROR(te_load_npy(ctx, path), TE_ERR_IO, text("te_load_npy: %s: cannot open: No such file", path));
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    EXPECT_ERROR(te_load_npy(ctx, path), TE_ERR_IO, "a pipe");
    EXPECT_ERROR(te_load_npy(ctx, temporary_folder()), TE_ERR_IO, "a folder");
    EXPECT_ERROR(te_load_npy(ctx, nullptr), TE_ERR_ARGUMENT, "NULL");
    ck_assert_int_eq(te_check(te_load_npy(nullptr, file_of(npy_version(1, spellings[0], BYTES(float, 1, 2))))),
                     TE_ERR_ARGUMENT);
}

static bytes saved(te_tensor *t) {
    const char *path = new_path();
    EXPECT_OK(te_save_npy(t, path));
    return bytes_in(path);
}

TEST(npy_is_saved_as_numpy_does) {
    te_tensor *lazy_view = te_transpose(te_mul(counting(TE_SHAPE(2, 3)), 2));
    const char *header = header_of("<f4", "False", "(3, 2)");
    ck_assert(same_bytes(saved(lazy_view), npy_version(1, header, BYTES(float, 0, 6, 2, 8, 4, 10))));
    te_tensor *flags = te_from_host(ctx, TE_BOOL, TE_SHAPE(3), (uint8_t[]){0, 1, 7});
    ck_assert(same_bytes(saved(flags), npy_version(1, header_of("|b1", "False", "(3,)"), BYTES(uint8_t, 0, 1, 1))));
    ck_assert(
        same_bytes(saved(filled(TE_SHAPE(0, 3), 0)), npy_version(1, header_of("<f4", "False", "(0, 3)"), NOTHING)));
}

TEST_EACH(npy_keeps_every_type, TYPE_COUNT) {
    te_dtype type = (te_dtype)_i;
    if (!supports(type)) return;
    te_tensor *t = TENSOR(type, TE_SHAPE(2, 2), 1, 0, -3, 100);
    if (type == TE_BF16) {
        EXPECT_FAILS(te_save_npy(t, new_path()), TE_ERR_DTYPE, "bf16");
        return;
    }
    te_tensor *loaded = load(saved(t));
    EXPECT_IS(loaded, text("%s[2,2]", type_name(type)));
    EXPECT_ARRAY(loaded, 4, values_of(t));
}

TEST(large_npy_is_mapped_and_private) {
    te_tensor *original = counting(TE_SHAPE(LARGE));
    bytes contents = saved(original);
    const char *path = file_of(contents);
    te_scope_begin(ctx);
    te_tensor *first = te_load_npy(ctx, path);
    te_tensor *second = te_load_npy(ctx, path);
    ck_assert(is_mapped(path) == on_cpu());
    EXPECT_OK(te_assign(first, te_neg(first)));
    ck_assert(same_bytes(bytes_in(path), contents));
    EXPECT_OK(te_save_npy(first, path));
    EXPECT_ARRAY(second, LARGE, values_of(original));
    EXPECT_ARRAY(te_neg(te_load_npy(ctx, path)), LARGE, values_of(original));
    te_scope_end(ctx);
    ck_assert(!is_mapped(path));
}

TEST(large_unaligned_npy_loads) {
    bytes aligned = saved(counting(TE_SHAPE(LARGE)));
    bytes data = {(const char *)aligned.data + aligned.size - sizeof(float) * LARGE, sizeof(float) * LARGE};
    const char *path = file_of(npy_version(1, text(" %s", header_of("<f4", "False", text("(%d,)", LARGE))), data));
    EXPECT_BYTES(te_mul(te_load_npy(ctx, path), 1), data.size, data.data);
    ck_assert(!is_mapped(path));
}
