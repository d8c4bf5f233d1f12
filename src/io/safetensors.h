// A safetensors file is the length of its header in 8 bytes, the header, and the data. The header is a JSON object that
// maps each name to {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, and one reserved name to the metadata.
#ifndef TE_IO_SAFETENSORS_H
#define TE_IO_SAFETENSORS_H

#define TE_METADATA_NAME "__metadata__"

enum { TE_SAFETENSORS_HEADER_LIMIT = 100000000 };

#endif
