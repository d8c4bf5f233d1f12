te_suite(layers dense.c normalize.c windows.c linear_attention.c slopes.c)
te_suite(optimizers methods.c steps.c)

# For against_torch.py, which scripts/against-torch runs.
add_library(gpt_model MODULE EXCLUDE_FROM_ALL "${PROJECT_SOURCE_DIR}/examples/gpt_model.c")
target_link_libraries(gpt_model PRIVATE tensorexpr m)
