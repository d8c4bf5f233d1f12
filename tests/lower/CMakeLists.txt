te_suite(lower aliasing.c fields.c fusion.c optimizer_step.c pairs.c tails.c work.c)
