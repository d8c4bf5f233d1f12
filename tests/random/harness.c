// The generator reaches every op and type, and the shrinker ends at a few lines. The library does not run here.
#include "generate.h"
#include "model.h"
#include "shrink.h"
#include "support/test.h"

static const device_abilities everything = {.can_wrap = true, .has_f64 = true};
static program p;

TEST(programs_use_every_op_and_type) {
    int ops[OP_COUNT] = {};
    int types[TYPE_COUNT] = {};
    int missing = OP_COUNT - 1 + TYPE_COUNT;
    for (uint64_t seed = 0; seed < 2000 && missing > 0; seed++) {
        generate(&p, seed, everything);
        for (const statement *s = p.at + 1; s < p.at + p.count; s++) {
            missing -= ops[s->op]++ == 0;
            if (s->op == OP_from_host) missing -= types[s->type]++ == 0;
        }
    }
    for (int op = OP_nothing + 1; op < OP_COUNT; op++) ck_assert_msg(ops[op] > 0, "no program has op %d", op);
    ck_assert_int_eq(missing, 0);
}

// Stands for a library that reads back the sum of any tensor with more than 4 elements wrongly.
static bool checks_a_long_sum(const program *candidate, [[maybe_unused]] void *data) {
    static model m;
    bool found = false;
    m = (model){};
    for (int i = 0; i < candidate->count; i++) {
        const statement *s = &candidate->at[i];
        ck_assert(model_step(&m, s, i));
        const statement *maker = &candidate->at[s->in[0].tensor];
        found |= s->op == OP_check && maker->op == OP_sum && m.variables[maker->in[0].tensor].value->count > 4;
    }
    oracle_free_all();
    return found;
}

TEST(a_failure_shrinks_to_a_few_lines_of_c) {
    uint64_t seed = 0;
    do generate(&p, seed++, everything);
    while (p.count < 100 || !checks_a_long_sum(&p, nullptr));
    shrink(&p, checks_a_long_sum, nullptr, 0);

    char *source = scratch(1 << 16);
    FILE *out = fmemopen(source, 1 << 16, "w");
    program_print(&p, out);
    fclose(out);
    int lines = 0;
    for (const char *c = source; *c; c++) lines += *c == '\n';
    ck_assert_msg(lines == 4, "%s", source);
    EXPECT_CONTAINS(source, " = te_from_host(ctx, TE_");
    EXPECT_CONTAINS(source, " = te_sum(t");
}
