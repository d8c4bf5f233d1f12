// The header of an .npy file: a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
#ifndef TE_IO_NPY_HEADER_H
#define TE_IO_NPY_HEADER_H

#include "base/text.h"
#include "io/array.h"

// `text` has `length` bytes, then a NUL.
te_status te_npy_parse_header(const char *text, size_t length, te_array *out);

// Prints it for a row-major tensor, without padding or newline.
void te_npy_print_header(te_text *out, te_dtype type, const te_shape *shape);

#endif
