# A tiny model of random weights. against_transformers.py, which scripts/gpt2 runs, checks the published one.
if(TARGET gpt2_parts)
  te_suite(gpt2 model.c tokenizer.c LIBRARIES gpt2_parts)
endif()
