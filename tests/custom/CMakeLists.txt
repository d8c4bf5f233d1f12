te_suite(custom snippets.c opaque.c errors.c memory.c)
