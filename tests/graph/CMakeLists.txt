te_suite(graph errors.c laziness.c scopes.c size.c)
