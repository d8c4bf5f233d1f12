te_suite(lower aliasing.c fusion.c optimizer_step.c work.c)
