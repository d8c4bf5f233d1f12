// te_einsum, against a loop over all of its subscripts.
#include "support/test.h"

enum { LETTERS = 6 };
static const int64_t sizes[LETTERS] = {2, 3, 5, 7, 4, 19}; // of the subscripts a to f

// `subscripts` is tested, and `spelled` says the same with every axis named and the result given.
static const struct {
    const char *subscripts, *spelled;
} cases[] = {
    {"ab,bc->ac", nullptr},
    {"cb,ba", "cb,ba->ac"},
    {" a b , c b -> c a ", "ab,cb->ca"},
    {"f,f", "f,f->"},
    {"a,f->fa", nullptr},
    {"ab,ab->ab", nullptr},
    {"abc->cab", nullptr},
    {"ba", "ba->ab"},
    {"abc->b", nullptr},
    {"cc->c", nullptr},
    {"cc", "cc->"},
    {"bcb,cd->db", nullptr},
    {"abcf,abdf->abcd", nullptr},
    {"abc,cbd->ad", nullptr},
    {"ab,cd->ac", nullptr},
    {"ab,bc,cd->ad", nullptr},
    {"af,bf,cf->abc", nullptr},
    {"ab,bc,cd,da->", nullptr},
    {",b->b", nullptr},
    {"...cd,...de->...ce", "abcd,bde->abce"},
    {"c...c", "cabc->ab"},
    {"Zb,bA", "cb,ba->ac"},
};

static te_shape shape_named(const char *term) {
    te_shape shape = {};
    for (; *term >= 'a'; term++) shape.dim[shape.rank++] = sizes[*term - 'a'];
    return shape;
}

static size_t position_in(const char *term, const int64_t *point) {
    int64_t position = 0;
    for (; *term >= 'a'; term++) position = position * sizes[*term - 'a'] + point[*term - 'a'];
    return (size_t)position;
}

// Steps to the next point, along the subscripts that are used. Returns false after the last.
static bool advance(int64_t *point, const char *spelled) {
    for (int letter = 0; letter < LETTERS; letter++) {
        if (strchr(spelled, 'a' + letter) && ++point[letter] < sizes[letter]) return true;
        point[letter] = 0;
    }
    return false;
}

TEST_TABLE(einsum_sums_products, cases) {
    name_case("%s", cases[_i].subscripts);
    const char *spelled = cases[_i].spelled ? cases[_i].spelled : cases[_i].subscripts;
    const char *terms[4], *result_term = strchr(spelled, '>') + 1;
    const double *values[4];
    te_tensor *operands[4];
    size_t count = 0;
    for (const char *term = spelled; *term != '>'; term += strcspn(term, ",-") + 1, count++) {
        terms[count] = term;
        operands[count] = sample(shape_named(term), (unsigned)count + 1);
        values[count] = values_of(operands[count]);
    }
    te_shape shape = shape_named(result_term);
    double *expected = scratch(count_of(shape) * sizeof *expected);
    int64_t point[LETTERS] = {};
    do {
        double product = 1;
        for (size_t i = 0; i < count; i++) product *= values[i][position_in(terms[i], point)];
        expected[position_in(result_term, point)] += product;
    } while (advance(point, spelled));

    te_tensor *result = te_einsum(cases[_i].subscripts, count, operands);
    EXPECT_ARRAY(result, count_of(shape), expected);
    EXPECT_EQUAL(te_shape_of(result).rank, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++) EXPECT_EQUAL(te_dim(result, axis), shape.dim[axis]);
}

TEST(a_product_of_two_is_a_contraction) {
    te_tensor *q = sample(TE_SHAPE(2, 3, 40, 16), 1);
    te_tensor *scores = te_einsum("bhqd,bhkd->bhqk", TENSORS(q, q));
    EXPECT_CONTAINS(CAPTURE(te_dump(scores, out, TE_DUMP_PLAN)), "contract");
    EXPECT_EQUAL(launches_of(scores), 1);
    EXPECT_SAME(scores, te_matmul(q, te_transpose(q)));
}

TEST(axes_of_size_one_broadcast_and_types_promote) {
    te_tensor *y = te_einsum("ij,ij->i", TENSORS(TENSOR(TE_I8, TE_SHAPE(2, 1), 1, 2), counting(TE_SHAPE(1, 3))));
    EXPECT_IS(y, "f32[2]");
    EXPECT(y, 3, 6);
    EXPECT_IS(te_einsum("i->", TENSORS(I32(1, 2))), "i32[]");
}

TEST(bad_subscripts_are_refused) {
    te_tensor *x = counting(TE_SHAPE(2, 3));
    const char *malformed[] = {"ij,jk",    "ij->k", "ij->ii",  "i1",      "ij-",
                               "ij->i->j", "..ij",  "...i...", "ij->i,j", "i\xc3\xa9"};
    for (size_t i = 0; i < COUNT(malformed); i++) {
        name_case("%s", malformed[i]);
        EXPECT_ERROR(te_einsum(malformed[i], TENSORS(x)), TE_ERR_ARGUMENT, "te_einsum");
    }
    const char *misfitting[] = {"", "i", "ijk", "ii", "ijk...", "abcdefghijklmnopqrstuvwxyz"};
    for (size_t i = 0; i < COUNT(misfitting); i++) {
        name_case("%s", misfitting[i]);
        EXPECT_ERROR(te_einsum(misfitting[i], TENSORS(x)), TE_ERR_SHAPE, "te_einsum");
    }
    EXPECT_ERROR(te_einsum("ij,jk", TENSORS(x, x)), TE_ERR_SHAPE, "f32[2,3]");
    EXPECT_ERROR(te_einsum("ij", TENSORS(x, x)), TE_ERR_ARGUMENT, "te_einsum");
}
