te_suite(cache disk.c keys.c reuse.c)
