te_suite(custom snippets.c opaque.c memory.c)
