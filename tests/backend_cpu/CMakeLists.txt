te_suite(compiler compiler.c script.c DEVICES cpu)
te_suite(hanging_compiler hanging_compiler.c script.c DEVICES cpu HEAVY)
