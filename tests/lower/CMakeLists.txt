te_suite(lower aliasing.c fields.c fusion.c optimizer_step.c pairs.c picks.c tails.c work.c)
