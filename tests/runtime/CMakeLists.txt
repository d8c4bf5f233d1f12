te_suite(runtime assign.c context.c plan.c print.c record.c repeatability.c wrap.c)
