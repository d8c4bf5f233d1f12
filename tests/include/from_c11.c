#include "include/both_languages.h"

te_tensor *thirty_deep_in_c11(te_tensor *x) { return thirty_deep(x); }
te_tensor *add_every_kind_of_number_in_c11(te_tensor *x) { return add_every_kind_of_number(x); }
te_tensor *use_shapes_and_axes_in_c11(te_tensor *x) { return use_shapes_and_axes(x); }
