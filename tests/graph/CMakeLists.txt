te_suite(graph errors.c laziness.c scopes.c size.c DEVICES cpu)
te_test(graph COMMAND test_graph DEVICES vulkan HEAVY)
