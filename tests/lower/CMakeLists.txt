te_suite(lower aliasing.c fields.c fusion.c moving_in.c optimizer_step.c pairs.c picks.c tails.c work.c)
