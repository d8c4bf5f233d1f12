find_path(TE_ONNX_NODE_TESTS test_add/model.onnx PATHS /usr/share /usr/local/share
          PATH_SUFFIXES libonnx-testdata/data/node REQUIRED)
te_suite(onnx cases.c elementwise.c indexing.c layers.c node.c reduce.c resample.c shapes.c signal.c training.c
         windows.c wire.c)
target_compile_definitions(test_onnx PRIVATE NODE_TESTS="${TE_ONNX_NODE_TESTS}")
