te_suite(grad edges.c history.c parts.c pools.c rules.c ../train/slopes.c)
te_suite(attention attention.c ../train/slopes.c DEVICES cpu)
te_test(attention COMMAND test_attention DEVICES vulkan HEAVY)
